"""A note in place of each image, for a model that sees none.

An agent keeps a screenshot in its history, so one refusal of it would end the whole session.
"""

from mimetypes import guess_type
from typing import Any

from msgspec.structs import replace

from adapters.json_values import Json
from adapters.request import ImagePart, Message, Request, TextPart

NOTE = "[An image is left out here, since this model cannot see images.]"
# The types of an image in the bodies that are passed on, each with the type of a text beside it.
TEXT_TYPES = {"image": "text", "input_image": "input_text"}
HOLDERS = ("messages", "input", "content", "output")


def without_images(request: Request) -> Request | None:
    """None if it has none."""
    in_original = _with_notes_for_gemini if request.api == "gemini" else _with_notes_within
    messages, original = list(map(_with_notes, request.messages)), in_original(request.original)
    is_same = original == request.original and messages == request.messages
    return None if is_same else replace(request, messages=messages, original=original)


def _with_notes(message: Message) -> Message:
    if isinstance(message.content, str):
        return message
    parts = [TextPart(NOTE, part.extra) if isinstance(part, ImagePart) else part for part in message.content]
    return replace(message, content=parts)


def _with_notes_within(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    if kind := TEXT_TYPES.get(str(value.get("type"))):
        return {"type": kind, "text": NOTE}
    lists = (name for name in HOLDERS if isinstance(value.get(name), list))
    return value | {name: list(map(_with_notes_within, value[name])) for name in lists}


def _with_notes_for_gemini(value: Any) -> Any:
    """Gemini's parts have no `type`, and its fields are in camel case or snake case."""
    if isinstance(value, list):
        return list(map(_with_notes_for_gemini, value))
    if not isinstance(value, dict):
        return value
    if _is_geminis_image(value):
        return {"text": NOTE}
    fields = dict(value)
    for name, inner in value.items():
        if name in ("contents", "parts", "systemInstruction", "system_instruction"):
            fields[name] = _with_notes_for_gemini(inner)
        elif name in ("functionResponse", "function_response") and isinstance(inner, dict):
            fields[name] = _result_without_images(inner)
    return fields


def _result_without_images(result: Json) -> Json:
    """The parts of a result can only be media, so the note goes into its response."""
    given = result.get("parts")
    parts = given if isinstance(given, list) else [given]
    if len(kept := [part for part in parts if not _is_geminis_image(part)]) == len(parts):
        return result
    response = result.get("response") or {}
    fields = response if isinstance(response, dict) else {"output": response}
    return result | {"parts": kept, "response": fields | {"image": NOTE}}


def _is_geminis_image(part: Any) -> bool:
    for name in ("inlineData", "inline_data", "fileData", "file_data"):
        if isinstance(part, dict) and isinstance(media := part.get(name), dict):
            address = str(media.get("fileUri") or media.get("file_uri"))
            kind = media.get("mimeType") or media.get("mime_type") or guess_type(address)[0]
            return str(kind).lower().startswith("image/")
    return False
