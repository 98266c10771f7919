"""Another vendor's calls and thinking, in the history of a client that knows only Anthropic's blocks.

A call's id has to be new in every answer and of few characters, yet its vendor may want its own id back:

    toolu_<new>__id_<the vendor's id, in unpadded base64url><reasoning state, as in `packed_ids`>

Users store these ids, and `SIGNATURE`, in their histories.
"""

import base64
import re
from typing import Any

from adapters.history.packed_ids import MARK, unpack
from adapters.json_values import Json

# The signature of another vendor's thinking. It holds no state, which is in the calls' ids, and only marks
# the block as not Claude's.
SIGNATURE = "ssegate"
WRAPPED = re.compile(r"(toolu_[0-9a-z]{1,32})__id_([\w-]*)", re.ASCII)
ID_FIELDS = {"tool_use": "id", "tool_result": "tool_use_id"}


def wrapped_id(new: str, call_id: str) -> str:
    """`call_id` is the normalizer's, with any state packed in it."""
    vendors_id = unpack(call_id)[0]
    encoded = base64.urlsafe_b64encode(vendors_id.encode()).rstrip(b"=").decode()
    return f"toolu_{new}__id_{encoded}{call_id[len(vendors_id) :]}"


def unwrapped_id(tool_id: str) -> str:
    """The id that `wrapped_id` was given. Any other stays as it is."""
    head, mark, state = tool_id.partition(MARK)
    if not (found := WRAPPED.fullmatch(head)):
        return tool_id
    try:
        return base64.urlsafe_b64decode(found[2] + "==").decode() + mark + state
    except ValueError:
        return tool_id


def without_foreign_state(messages: list[Json]) -> list[Json]:
    """Claude refuses thinking that it has not signed, and so a turn that is left with nothing."""
    kept = []
    for message in messages:
        if isinstance(content := message.get("content"), list) and content:
            blocks = [_with_short_id(block) for block in content if block.get("signature") != SIGNATURE]
            kept += [message | {"content": blocks}] if blocks else []
        else:
            kept.append(message)
    return kept


def _with_short_id(block: Json) -> Json:
    field = ID_FIELDS.get(block["type"], "")
    tool_id: Any = block.get(field)
    found = WRAPPED.match(tool_id) if isinstance(tool_id, str) else None
    return block | {field: found[1]} if found else block
