"""How one attempt's calls are judged, given what its request offers."""

from msgspec import Struct

from adapters.errors import UpstreamError, bad_answer, malformed
from app.tools.offered import NO_TOOLS, OfferedTools


class CallRules(Struct, frozen=True):
    tools: OfferedTools = NO_TOOLS
    repairs_names: bool = False
    holds_calls: bool = False  # Each is sent once it is whole, and valid or repaired.
    token_limit: int = 0  # The request's, if it has one and offers tools.


def invalid_call(message: str) -> UpstreamError:
    return bad_answer("upstream_invalid_call", message)


def garbled_call(message: str) -> UpstreamError:
    """A prompt can make a model write one, so it says nothing of the target's health."""
    error = malformed(message)
    error.blames_model = True
    return error
