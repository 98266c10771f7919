"""`prompt_cache = "auto"` in Converse's form, where a mark is a block of its own."""

from adapters.anthropic.caching import with_marked_end
from adapters.json_values import Json

POINT = {"cachePoint": {"type": "default"}}


def with_cache_points(body: Json) -> Json:
    tools, system = body.get("toolConfig", {}).get("tools", []), body.get("system", [])
    lists = (tools, system, *(message["content"] for message in body["messages"]))
    if any("cachePoint" in block for blocks in lists for block in blocks):
        return body
    marked: Json = {"messages": with_marked_end(body["messages"], _marked)}
    if tools:
        marked["toolConfig"] = body["toolConfig"] | {"tools": _marked(tools)}
    if system:
        marked["system"] = _marked(system)
    return body | marked


def _marked(blocks: list[Json]) -> list[Json]:
    """Bedrock refuses a cache point right after a document, so it stands before those that end a turn."""
    end = len(blocks)
    while end and "document" in blocks[end - 1]:
        end -= 1
    return [*blocks[:end], POINT, *blocks[end:]] if end else blocks
