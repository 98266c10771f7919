"""How one attempt's calls are judged, given what its request offers."""

from msgspec import Struct

from adapters.errors import UpstreamError, bad_answer
from app.tools.offered import NO_TOOLS, OfferedTools


class CallRules(Struct, frozen=True):
    tools: OfferedTools = NO_TOOLS
    repairs_names: bool = False
    holds_calls: bool = False  # Each is sent once it is whole, and valid or repaired.
    token_limit: int = 0  # The request's, if it has one and offers tools.


def invalid_call(message: str) -> UpstreamError:
    return bad_answer("upstream_invalid_call", message)
