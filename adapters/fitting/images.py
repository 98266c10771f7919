"""A note in place of each image, for a model that sees none.

An agent keeps a screenshot in its history, so one refusal of it would end the whole session.
"""

from typing import Any

from msgspec.structs import replace

from adapters.request import ImagePart, Message, Request, TextPart

NOTE = "[An image is left out here, since this model cannot see images.]"
# The types of an image in the bodies that are passed on, each with the type of a text beside it.
TEXT_TYPES = {"image": "text", "input_image": "input_text"}
HOLDERS = ("messages", "input", "content", "output")


def without_images(request: Request) -> Request | None:
    """None if it has none."""
    messages, original = list(map(_with_notes, request.messages)), _with_notes_within(request.original)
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
