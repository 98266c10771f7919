"""A conversation as vendors want it that take one system prompt and then two speakers in turn."""

from msgspec import Struct
from msgspec.structs import replace

from adapters.errors import unsupported
from adapters.request import Message, TextPart

# Stands in for text where a vendor refuses a blank one and leaving it out would change whose turn it is.
EMPTY = "(empty)"


class Turn(Struct, gc=False):
    by_model: bool
    results: list[Message]  # They open the turn, in the order of their calls.
    messages: list[Message]


def split_turns(messages: list[Message], vendor: str) -> tuple[list[Message], list[Turn]]:
    """The system messages that open the conversation, and the turns after them.

    The messages are those of `prepare_history`, so results come first in their turn.
    """
    opening = next((at for at, m in enumerate(messages) if m.role not in ("system", "developer")), None)
    if opening is None:
        return messages, [Turn(False, [], [Message("user", EMPTY)])]
    turns: list[Turn] = []
    turn = None
    for message in messages[opening:]:
        role = message.role
        by_model = role == "assistant"
        if by_model and not (message.calls or says_something(message)):
            continue
        if turn is None or turn.by_model is not by_model:
            turns.append(turn := Turn(by_model, [], []))
        if by_model or role == "user":
            turn.messages.append(message)
        elif role == "tool":
            turn.results.append(message)
        elif role == "function":
            raise unsupported("messages", vendor, "the `function` role", "Use `tools` and the `tool` role.")
        else:
            turn.messages.append(as_aside(message))
    return messages[:opening], turns


def is_blank(text: str) -> bool:
    return not text or text.isspace()


def says_something(message: Message) -> bool:
    if isinstance(message.content, str):
        return bool(message.content) and not message.content.isspace()
    return any(not isinstance(part, TextPart) or not is_blank(part.text) for part in message.content)


def as_aside(message: Message) -> Message:
    """Moved up to the system prompt, a later instruction would void the prompt cache and signatures."""
    if isinstance(message.content, str):
        return replace(message, role="user", content=_tagged(message.content))
    parts = [replace(p, text=_tagged(p.text)) if isinstance(p, TextPart) else p for p in message.content]
    return replace(message, role="user", content=parts)


def _tagged(text: str) -> str:
    return text if is_blank(text) else f"<system>\n{text}\n</system>"
