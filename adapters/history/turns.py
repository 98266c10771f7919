"""A conversation as vendors want it that take one system prompt and then two speakers in turn."""

from itertools import pairwise

from msgspec import Struct
from msgspec.structs import replace

from adapters.errors import unsupported
from adapters.request import Message, TextPart

# Stands in for text where a vendor refuses a blank one and leaving it out would change whose turn it is.
EMPTY = "(empty)"


class Turn(Struct):
    by_model: bool
    results: list[Message]  # They open the turn, in the order of their calls.
    messages: list[Message]


def split_turns(messages: list[Message], vendor: str) -> tuple[list[Message], list[Turn]]:
    """The system messages that open the conversation, and the turns after them."""
    opening = next((at for at, m in enumerate(messages) if m.role not in ("system", "developer")), None)
    if opening is None:
        return messages, [Turn(False, [], [Message("user", EMPTY)])]
    turns: list[Turn] = []
    for message in messages[opening:]:
        by_model = message.role == "assistant"
        if by_model and not (message.calls or _says_something(message)):
            continue
        if not turns or turns[-1].by_model != by_model:
            turns.append(Turn(by_model, [], []))
        if by_model or message.role == "user":
            turns[-1].messages.append(message)
        elif message.role == "tool":
            turns[-1].results.append(message)
        elif message.role == "function":
            raise unsupported("messages", vendor, "the `function` role", "Use `tools` and the `tool` role.")
        else:
            turns[-1].messages.append(as_aside(message))
    for asked, turn in pairwise(turns):
        if len(turn.results) > 1:
            order = {call.id: at for at, call in enumerate(c for m in asked.messages for c in m.calls)}
            turn.results.sort(key=lambda result: order.get(result.call_id, len(order)))
    return messages[:opening], turns


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def _says_something(message: Message) -> bool:
    if isinstance(message.content, str):
        return not is_blank(message.content)
    return any(not isinstance(part, TextPart) or not is_blank(part.text) for part in message.content)


def as_aside(message: Message) -> Message:
    """Moved up to the system prompt, a later instruction would void the prompt cache and signatures."""
    parts = [
        replace(part, text=f"<system>\n{part.text}\n</system>")
        if isinstance(part, TextPart) and not is_blank(part.text)
        else part
        for part in message.parts
    ]
    return replace(message, role="user", content=parts)
