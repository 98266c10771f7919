"""Reads `messages`, which clients fill with their SDK's own objects."""

from typing import Any, get_args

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
from app.apis.base import checked, file_url

PLAIN_ROLES = tuple(role for role in get_args(Role) if role != "tool")
READ_HERE = ("role", "content", "tool_calls", "tool_call_id", "reasoning_content", "reasoning", "refusal")
# What SDKs and streams add to an answer. Strict vendors reject these when they come back.
ONLY_IN_ANSWERS = (
    *("parsed", "index", "annotations", "citations", "images", "vendor_blocks"),
    *("channel", "executed_tools", "token_id"),
)


class Function(Struct):
    name: str
    arguments: str | Json | None = None


class Call(Struct):
    function: Function
    id: str | None = None
    cache_control: Json | None = None


class Fields(Struct):
    role: Role
    content: str | list[Json] | None = None
    tool_calls: list[Call] | None = None
    tool_call_id: str | None = None
    reasoning_content: str | None = None
    reasoning: Any = None
    refusal: str | None = None


class Image(Struct):
    url: str
    detail: str | None = None


class Audio(Struct):
    data: str
    format: str


class File(Struct):
    file_data: str | None = None
    file_id: str | None = None
    filename: str | None = None


def read_messages(messages: list[Any]) -> list[Message]:
    read = []
    for at, fields in enumerate(messages):
        # Most of a long history is a role and a text, which need no closer look.
        is_pair = type(fields) is dict and len(fields) == 2
        if is_pair and type(text := fields.get("content")) is str and fields.get("role") in PLAIN_ROLES:
            read.append(Message(fields["role"], text))
        else:
            read.append(_message(fields, f"messages[{at}]"))
    return read


def _message(raw: Any, param: str) -> Message:
    fields = checked(raw, Fields, param)
    if fields.role == "tool" and fields.tool_call_id is None:
        raise RequestError(f"A tool result needs `{param}.tool_call_id`.", f"{param}.tool_call_id")
    content = fields.content or fields.refusal or ""
    extra = non_null_except(raw, *READ_HERE, *ONLY_IN_ANSWERS)
    if isinstance(audio := extra.get("audio"), dict):
        extra["audio"] = {"id": audio.get("id")}
    reasoning = fields.reasoning if fields.reasoning_content is None else fields.reasoning_content
    return Message(
        fields.role,
        content
        if isinstance(content, str)
        else [_part(part, f"{param}.content[{at}]") for at, part in enumerate(content)],
        tuple(map(_call, fields.tool_calls or ())) if fields.role == "assistant" else (),
        fields.tool_call_id or "",
        reasoning=reasoning if isinstance(reasoning, str) else None,
        extra=extra,
    )


def _call(call: Call) -> ToolCall:
    arguments = call.function.arguments or ""
    text = arguments if isinstance(arguments, str) else as_text(arguments)
    return ToolCall(
        call.id or "", call.function.name, text, extra=non_null_except({"cache_control": call.cache_control})
    )


def _part(fields: Json, param: str) -> Part:
    kind = checked(fields.get("type"), str, f"{param}.type")
    value, extra = fields.get(kind), non_null_except(fields, "type", kind, "index", "annotations")
    param = f"{param}.{kind}"
    match kind:
        case "text" | "refusal":
            return TextPart(checked(value, str, param), extra)
        case "image_url":
            image = checked({"url": value} if isinstance(value, str) else value, Image, param)
            return ImagePart(image.url, image.detail, extra)
        case "input_audio":
            audio = checked(value, Audio, param)
            return AudioPart(audio.data, audio.format, extra)
        case "file":
            file = checked(value, File, param)
            return FilePart(file_url(file.file_data, file.filename), file.file_id, file.filename, extra)
    return Native(fields)
