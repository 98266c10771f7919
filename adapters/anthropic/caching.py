"""`prompt_cache = "auto"`: cache marks for a client that sets none. A request may have four."""

from collections.abc import Callable, Iterator
from typing import Any

from adapters.anthropic.messages import THINKING_BLOCKS
from adapters.json_values import Json

MARK = {"cache_control": {"type": "ephemeral"}}
# From a mark, Claude looks back over this many blocks for what an earlier request wrote.
LOOKBACK = 20


def with_cache_marks(body: Json) -> Json:
    """A Messages body with marks on its tools, its system prompt and the end of its conversation."""
    if any("cache_control" in block for block in _blocks(body)):
        return body
    marked = {name: _marked(body[name]) for name in ("tools", "system") if body.get(name)}
    return body | marked | {"messages": with_marked_end(body["messages"], _marked)}


def with_marked_end(messages: list[Json], mark: Callable[[Any], Any]) -> list[Json]:
    """After many parallel calls the end of the last request is out of reach, so that is marked too."""
    ends, added = [len(messages) - 1], 0
    for at in range(len(messages) - 1, 0, -1):
        content = messages[at]["content"]
        added += len(content) if isinstance(content, list) else 1
        if messages[at]["role"] == "assistant":
            ends += [at - 1] if added >= LOOKBACK else []
            break
    messages = list(messages)  # They may be the client's own, which another target gets as they came.
    for at in ends if messages else ():
        messages[at] = messages[at] | {"content": mark(messages[at]["content"])}
    return messages


def _marked(content: Any) -> Any:
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    for at in reversed(range(len(blocks) if isinstance(blocks, list) else 0)):
        if _takes_mark(blocks[at]):
            return [*blocks[:at], blocks[at] | MARK, *blocks[at + 1 :]]
    return content


def _takes_mark(block: Any) -> bool:
    if not isinstance(block, dict):
        return False
    return (
        block.get("type") not in THINKING_BLOCKS
        and block.get("text") != ""
        and not block.get("defer_loading")
    )


def _blocks(body: Json) -> Iterator[Json]:
    """Every place where a client can have put a mark."""
    yield body
    lists = [body.get("tools"), body.get("system"), body["messages"]]
    while lists:
        if isinstance(blocks := lists.pop(), list):
            for block in blocks:
                if isinstance(block, dict):
                    yield block
                    if "content" in block:
                        lists.append(block["content"])
