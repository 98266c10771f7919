"""Turns and their parts as Anthropic's content blocks."""

from adapters.errors import unsupported
from adapters.history.calls import arguments_object
from adapters.history.media import without_media
from adapters.history.turns import EMPTY, Turn, is_blank
from adapters.json_values import Json, without_nulls
from adapters.request import FilePart, ImagePart, Message, Part, TextPart, inline
from adapters.translation.parts import file_text, is_text, unsupported_part

THINKING_BLOCKS = ("thinking", "redacted_thinking")
IMAGE_TYPES = ("image/jpeg", "image/png", "image/gif", "image/webp")


def system_blocks(messages: list[Message], vendor: str) -> list[Json]:
    blocks = [block for message in messages for block in _blocks(message, vendor)]
    if any(block["type"] != "text" for block in blocks):
        raise unsupported("messages", vendor, "anything but text in a system message")
    return blocks


def turn_message(turn: Turn, vendor: str, replays_thinking: bool) -> Json:
    role = "assistant" if turn.by_model else "user"
    if len(turn.messages) == 1 and not turn.results:  # Most turns of a long history are one plain text.
        only = turn.messages[0]
        if type(text := only.content) is str and text and not (only.calls or only.extra or text.isspace()):
            return {"role": role, "content": [{"type": "text", "text": text}]}
    blocks = _results(turn.results, vendor) if turn.results else []
    for message in turn.messages:
        blocks += (
            _with_calls(message, vendor, replays_thinking) if message.calls else _blocks(message, vendor)
        )
    if turn.by_model and len(turn.messages) > 1:
        _move_first_thinking_up(blocks)
    return {"role": role, "content": blocks or [{"type": "text", "text": EMPTY}]}


def cached(block: Json, extra: Json) -> Json:
    return block | {"cache_control": extra["cache_control"]} if "cache_control" in extra else block


def _with_calls(message: Message, vendor: str, replays_thinking: bool) -> list[Json]:
    blocks = _part_blocks(message, vendor)
    has_state = False
    for call in message.calls:
        if call.state:
            has_state = True
            blocks += [block for block in call.state if replays_thinking or not _is_thinking(block)]
        use = {"type": "tool_use", "id": call.id, "name": call.name, "input": arguments_object(call)}
        blocks.append(cached(use, call.extra))
    if has_state:
        _move_first_thinking_up(blocks)
    if message.extra:
        blocks[-1] = cached(blocks[-1], message.extra)
    return blocks


def _move_first_thinking_up(blocks: list[Json]) -> None:
    """A turn must open with its thinking, and a client's history does not say where the text stood."""
    start = end = next((at for at, block in enumerate(blocks) if block.get("type") != "text"), 0)
    while end < len(blocks) and _is_thinking(blocks[end]):
        end += 1
    blocks[:end] = blocks[start:end] + blocks[:start]


def _is_thinking(block: Json) -> bool:
    return block.get("type") in THINKING_BLOCKS


def _results(results: list[Message], vendor: str) -> list[Json]:
    """A result that is an error may hold only text, so its media follow the results."""
    blocks, media = [], []
    for result in results:
        if result.extra.get("is_error"):
            result, taken = without_media(result)
            media += taken
        blocks.append(_result(result, vendor))
    return blocks + _part_blocks(Message("user", media), vendor) if media else blocks


def _result(message: Message, vendor: str) -> Json:
    blocks = _part_blocks(message, vendor)
    result: Json = {"type": "tool_result", "tool_use_id": message.call_id}
    for block in blocks:  # A cache breakpoint belongs on the result, not inside it.
        if "cache_control" in block:
            result["cache_control"] = block.pop("cache_control")
    if message.extra.get("is_error"):
        result["is_error"] = True
        blocks = blocks or [{"type": "text", "text": EMPTY}]
    if blocks:
        result["content"] = blocks
    return cached(result, message.extra)


def _blocks(message: Message, vendor: str) -> list[Json]:
    blocks = _part_blocks(message, vendor)
    if blocks and message.extra:
        blocks[-1] = cached(blocks[-1], message.extra)
    return blocks


def _part_blocks(message: Message, vendor: str) -> list[Json]:
    if isinstance(message.content, str):
        return [] if is_blank(message.content) else [{"type": "text", "text": message.content}]
    return [block for part in message.content if (block := _block(part, vendor))]


def _block(part: Part, vendor: str) -> Json | None:
    match part:
        case TextPart():
            return None if is_blank(part.text) else cached({"type": "text", "text": part.text}, part.extra)
        case ImagePart():
            return cached({"type": "image", "source": _image_source(part.url, vendor)}, part.extra)
        case FilePart():
            document = {"type": "document", "source": _document_source(part, vendor), "title": part.filename}
            return cached(without_nulls(document | {"citations": part.extra.get("citations")}), part.extra)
        case _:
            raise unsupported_part(part, vendor)


def _image_source(url: str, vendor: str) -> Json:
    if not (data := inline(url)):
        return {"type": "url", "url": url}
    if data.mime_type not in IMAGE_TYPES:
        raise unsupported("messages", vendor, f"an `image_url` of type {data.mime_type:.60}")
    return {"type": "base64", "media_type": data.mime_type, "data": data.base64}


def _document_source(part: FilePart, vendor: str) -> Json:
    if not part.url:
        raise unsupported("messages", vendor, "a `file` by `file_id`", "Send it as `file_data`.")
    if not (data := inline(part.url)):
        return {"type": "url", "url": part.url}
    if data.mime_type == "application/pdf":
        return {"type": "base64", "media_type": data.mime_type, "data": data.base64}
    if not is_text(data):
        raise unsupported("messages", vendor, f"a `file` of type {data.mime_type:.60}")
    return {"type": "text", "media_type": "text/plain", "data": file_text(data)}
