"""Unsigned reasoning that a vendor wants back in a tool loop. Most clients keep only the call's id."""

from collections.abc import Iterator

from adapters.deltas import Reasoning, State
from adapters.options import Options
from adapters.request import Message


class Thoughts:
    """The reasoning of one choice since its last call."""

    def __init__(self, options: Options) -> None:
        self._is_wanted = options.replay_reasoning != "never"
        self._pieces: list[str] = []

    def add(self, text: str, choice: int = 0) -> Reasoning:
        if self._is_wanted:
            self._pieces.append(text)
        return Reasoning(text, choice)

    def before_call(self, choice: int = 0) -> Iterator[State]:
        pieces, self._pieces = self._pieces, []
        if pieces:
            yield State({"thought": "".join(pieces)}, choice)


def thought_of(message: Message, options: Options) -> str | None:
    """What the ids hold or, failing that, what the client replayed."""
    if options.replay_reasoning == "never":
        return None
    held = [block.get("thought") for call in message.calls for block in call.state]
    return "".join(text for text in held if isinstance(text, str)) or message.reasoning
