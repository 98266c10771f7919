"""A conversation as Cohere's messages."""

from collections.abc import Iterator

from adapters.errors import unsupported
from adapters.history.calls import arguments_text
from adapters.history.pairs import error_in_words
from adapters.history.turns import EMPTY, Turn, is_blank
from adapters.json_values import Json, without_nulls
from adapters.request import FilePart, ImagePart, Message, Part, TextPart
from adapters.translation.parts import unsupported_part

DETAILS = ("auto", "low", "high")


def chat_messages(system: list[Message], turns: list[Turn], vendor: str) -> list[Json]:
    messages = [said for message in system for said in _text_alone("system", message, vendor)]
    for turn in turns:
        messages += _by_model(turn, vendor) if turn.by_model else _by_user(turn, vendor)
    return messages if turns else [*messages, {"role": "user", "content": EMPTY}]


def _by_model(turn: Turn, vendor: str) -> Iterator[Json]:
    """Calls may have no text beside them, and newer models refuse a `tool_plan`. So the text goes first."""
    for message in turn.messages:
        yield from _text_alone("assistant", message, vendor)
    if calls := [call for message in turn.messages for call in message.calls]:
        fields = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": arguments_text(call)},
            }
            for call in calls
        ]
        yield {"role": "assistant", "tool_calls": fields}


def _by_user(turn: Turn, vendor: str) -> Iterator[Json]:
    """A result holds only text, so a tool's images follow as the user's."""
    content = []
    for result in map(error_in_words, turn.results):
        text = EMPTY if is_blank(result.text) else result.text
        yield {"role": "tool", "tool_call_id": result.call_id, "content": text}
        content += [block for block in _blocks(result, vendor) if block["type"] != "text"]
    content += [block for message in turn.messages for block in _blocks(message, vendor)]
    if content or not turn.results:
        yield {"role": "user", "content": content or EMPTY}


def _text_alone(role: str, message: Message, vendor: str) -> Iterator[Json]:
    blocks = _blocks(message, vendor)
    if any(block["type"] != "text" for block in blocks):
        raise unsupported("messages", vendor, f"anything but text in a message of the role `{role}`")
    if blocks:
        yield {"role": role, "content": blocks}


def _blocks(message: Message, vendor: str) -> list[Json]:
    return [block for part in message.parts if (block := _block(part, vendor))]


def _block(part: Part, vendor: str) -> Json | None:
    match part:
        case TextPart():
            return None if is_blank(part.text) else {"type": "text", "text": part.text}
        case ImagePart():
            image = {"url": part.url, "detail": part.detail if part.detail in DETAILS else None}
            return {"type": "image_url", "image_url": without_nulls(image)}
        case FilePart():
            advice = "Send the text, or use `documents` in `vendor_params`."
            raise unsupported_part(part, vendor, advice)
        case _:
            raise unsupported_part(part, vendor)
