"""A chat client's messages as input items."""

from adapters.errors import unsupported
from adapters.history.pairs import error_in_words
from adapters.json_values import Json, without_nulls
from adapters.request import FilePart, ImagePart, Message, Part, TextPart, inline
from adapters.translation.parts import file_name, unsupported_part


def items_of(message: Message, vendor: str) -> list[Json]:
    if message.role == "function":
        raise unsupported("messages", vendor, "the `function` role", "Use `tools` and the `tool` role.")
    if message.role == "tool":
        output = _content(error_in_words(message), vendor)
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]
    if message.role != "assistant":
        return [{"type": "message", "role": message.role, "content": _content(message, vendor)}]
    if not all(isinstance(part, TextPart) for part in message.parts):
        raise unsupported("messages", vendor, "anything but text in an assistant message")
    said = {"type": "message", "role": "assistant", "content": message.text}
    calls = [{"type": "function_call", "name": call.name} for call in message.calls]
    return [said | _kept(message.extra, "phase"), *calls] if said["content"] else calls


def _content(message: Message, vendor: str) -> str | list[Json]:
    if isinstance(message.content, str):
        return message.content
    return [_part(part, vendor) for part in message.content] or ""


def _part(part: Part, vendor: str) -> Json:
    match part:
        case TextPart():
            fields: Json = {"type": "input_text", "text": part.text}
        case ImagePart():
            fields = {"type": "input_image", "image_url": part.url, "detail": part.detail or "auto"}
        case FilePart():
            fields = {"type": "input_file"} | _file(part)
        case _:
            raise unsupported_part(part, vendor)
    return fields | _kept(part.extra, "prompt_cache_breakpoint")


def _file(part: FilePart) -> Json:
    if not inline(part.url or ""):
        return without_nulls({"file_url": part.url, "file_id": part.file_id})
    return {"file_data": part.url, "filename": file_name(part)}


def _kept(extra: Json, name: str) -> Json:
    return without_nulls({name: extra.get(name)})
