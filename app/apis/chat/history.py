"""Reads `messages`, which clients fill with their SDK's own objects."""

import mimetypes
from typing import Any

from msgspec import Struct

from adapters.errors import RequestError
from adapters.json_values import Json, as_text, non_null_except
from adapters.request import (
    AudioPart,
    FilePart,
    ImagePart,
    Message,
    Native,
    Part,
    Role,
    TextPart,
    ToolCall,
)
from app.apis.reading import Audio, checked, checked_each, file_url

READ_HERE = ("role", "content", "tool_calls", "tool_call_id", "reasoning_content", "reasoning", "refusal")
# What SDKs and streams add to an answer. Strict vendors reject these when they come back.
ONLY_IN_ANSWERS = (
    *("parsed", "index", "annotations", "citations", "images", "vendor_blocks"),
    *("channel", "executed_tools", "token_id", "provider_specific_fields"),
)
NOT_EXTRA = frozenset((*READ_HERE, *ONLY_IN_ANSWERS))
ADDRESSES = ("http://", "https://", "gs://")


class Function(Struct):
    name: str
    arguments: str | Json | None = None


class Call(Struct):
    function: Function
    id: str | None = None
    cache_control: Json | None = None


class Fields(Struct, gc=False):
    role: Role
    content: str | list[Json | str] | Json | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    refusal: str | None = None


class Image(Struct):
    url: str
    detail: str | None = None
    format: str | None = None  # LiteLLM's field for the media type.


class File(Struct):
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None
    format: str | None = None


def read_messages(messages: list[Any]) -> list[Message]:
    shaped = checked_each(messages, list[Fields], "messages")
    return [
        # Most of a long history is a role and a text, which need no closer look.
        Message(fields.role, fields.content)
        if type(fields.content) is str and len(raw) == 2 and fields.role != "tool"
        else _message(fields, raw, at)
        for at, (fields, raw) in enumerate(zip(shaped, messages, strict=True))
    ]


def _message(fields: Fields, raw: Json, at: int) -> Message:
    if fields.role == "tool" and fields.tool_call_id is None:
        param = f"messages[{at}].tool_call_id"
        raise RequestError(f"A tool result needs `{param}`.", param)
    content = fields.content or fields.refusal or ""
    reasoning = fields.reasoning if fields.reasoning_content is None else fields.reasoning_content
    return Message(
        fields.role,
        content if isinstance(content, str) else _content(content, fields.role, f"messages[{at}].content"),
        tuple(map(_call, fields.tool_calls)) if fields.tool_calls and fields.role == "assistant" else (),
        fields.tool_call_id or "",
        reasoning=reasoning if isinstance(reasoning, str) else None,
        extra={} if NOT_EXTRA.issuperset(raw) else _extra(raw),
    )


def _extra(raw: Json) -> Json:
    extra = {name: value for name, value in raw.items() if name not in NOT_EXTRA and value not in (None, [])}
    if isinstance(audio := extra.get("audio"), dict):
        extra["audio"] = {"id": audio.get("id")}
    return extra


def _call(call: Call) -> ToolCall:
    arguments = call.function.arguments or ""
    text = arguments if isinstance(arguments, str) else as_text(arguments)
    extra = {"cache_control": call.cache_control} if call.cache_control else {}
    return ToolCall(call.id or "", call.function.name, text, [], extra)


def _content(content: list[Json | str] | Json, role: Role, param: str) -> str | list[Part]:
    if isinstance(content, dict):
        return as_text(content) if role == "tool" else [_part(content, param)]
    return [
        TextPart(part) if isinstance(part, str) else _part(part, f"{param}[{at}]")
        for at, part in enumerate(content)
        if not _is_claudes_thinking(part)
    ]


def _is_claudes_thinking(part: Json | str) -> bool:
    """No other vendor takes these, and Claude gets its own back from the ids of the calls."""
    match part:
        case {"type": "thinking", "thinking": str()} | {"type": "redacted_thinking"}:
            return True
    return False


def _part(fields: Json, param: str) -> Part:
    kind = checked(fields.get("type"), str, f"{param}.type")
    value, extra = fields.get(kind), non_null_except(fields, "type", kind, "index", "annotations")
    if kind in ("image", "document") and (url := _source_url(extra.pop("source", None))):
        title = extra.pop("title", None)
        return (
            ImagePart(url, None, extra)
            if kind == "image"
            else FilePart(url, None, title and str(title), extra)
        )
    param = f"{param}.{kind}"
    match kind:
        case "text" | "refusal":
            return TextPart(value if type(value) is str else checked(value, str, param), extra)
        case "image_url":
            image = checked({"url": value} if isinstance(value, str) else value, Image, param)
            if image.format and not image.format.startswith("image/") and (name := _file_name(image.format)):
                return FilePart(image.url, None, name, extra)
            return ImagePart(image.url, image.detail, extra)
        case "input_audio":
            audio = checked(value, Audio, param)
            return AudioPart(audio.data, audio.format, extra)
        case "file":
            file = checked(value, File, param)
            name = file.filename or _file_name(file.format)
            if not file.file_data and (file.file_id or "").startswith(ADDRESSES):  # As LiteLLM takes one.
                return FilePart(file.file_id, None, name, extra)
            return FilePart(file_url(file.file_data, name), file.file_id, name, extra)
    return Native(fields)


def _source_url(source: Any) -> str | None:
    """Of an image or a document in Anthropic's form."""
    match source:
        case {"type": "base64", "media_type": str(kind), "data": str(data)}:
            return f"data:{kind};base64,{data}"
        case {"type": "url", "url": str(url)}:
            return url
    return None


def _file_name(media_type: str | None) -> str | None:
    """Where only an address is given, vendors tell the type of a file by its name."""
    extension = mimetypes.guess_extension(media_type) if media_type else None
    return extension and f"file{extension}"
