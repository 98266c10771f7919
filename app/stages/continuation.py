"""Joins a continuation to the text before it: no character twice, and none missing."""

from collections.abc import Iterable, Iterator
from typing import NoReturn

from msgspec.structs import replace

from adapters.deltas import CallOpened, Delta, Finish, Reasoning, Start, Text, Usage, moved
from adapters.errors import malformed
from adapters.translation.prefill import Echo

# The prefill is the text so far, which some servers repeat (echo) before they go on. If it is not known
# whether a server does, a repeated prefill shorter than this is refused, since it could as well be new text.
SHORTEST_ECHO = 6
# A reply that follows the prefill for this long, and then departs from it, has begun the answer again.
RESTART = 16
HALF_A_CHARACTER = "\ufffd"  # What the client got if the break fell inside a surrogate pair.


def can_go_on(text: str) -> bool:
    """Whether a model can continue this text: it must not be blank, or end in half a character."""
    return bool(text.strip()) and text[-1] != HALF_A_CHARACTER


class Continuation:
    """Notes a reply's text, in case it breaks. With a `seam`, the reply goes on from an earlier one."""

    def __init__(self, seam: "Seam | None", earlier_tokens: int) -> None:
        self._seam = seam
        self._earlier_tokens = earlier_tokens
        self._pieces: list[str] = []
        self._has_called = False

    @property
    def text(self) -> str:
        """What this reply has added to the answer."""
        return "".join(self._pieces)

    def apply(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in self._joined(deltas, self._seam) if self._seam else deltas:
            if type(delta) is Text:
                self._pieces.append(delta.text)
            yield delta

    def flush(self) -> Iterable[Delta]:
        return ()  # What the seam holds back may be an echo, so it is not sent.

    def _joined(self, deltas: Iterable[Delta], seam: "Seam") -> Iterator[Delta]:
        for delta in deltas:
            if isinstance(delta, CallOpened | Finish) and (held := seam.close()):
                yield Text(held)
            self._has_called |= isinstance(delta, CallOpened)
            if isinstance(delta, Text):
                if text := seam.new_text(delta.text):
                    yield replace(delta, text=text)
            elif isinstance(delta, Reasoning):  # A model thinks only at the start of a turn.
                seam.refuse()
            elif isinstance(delta, Finish) and not (self._has_called or self.text.strip()):
                # The model may have taken the prefill for a finished turn, though the text was not whole.
                seam.refuse("adds nothing to")
            elif isinstance(delta, Usage):
                earlier = self._earlier_tokens
                total = delta.total_tokens and delta.total_tokens + earlier
                yield replace(delta, completion_tokens=delta.completion_tokens + earlier, total_tokens=total)
            elif not isinstance(delta, Start):
                yield moved(delta, seam.offset)


class Seam:
    """Removes from the start of a continuation what the client already has: an echo, and whitespace."""

    def __init__(self, prefill: str, echo: Echo, written: str) -> None:
        """`written` is the answer so far. The prefill lacks the whitespace at its end."""
        self.offset = len(written)  # Added to a place in the reply's text, it gives that place in the answer.
        self._prefill = prefill if echo != "never" else ""  # Emptied once the echo is dealt with.
        self._must_echo = echo == "always"
        self._matched = 0
        self._whitespace = written[len(written.rstrip()) :]
        self._is_broken = False

    def new_text(self, text: str) -> str:
        """What the client does not have of this piece. Raises if the reply does not fit the prefill."""
        if self._is_broken:
            self.refuse()
        self.offset -= len(text)
        if self._prefill:
            text = self._after_echo(text)
        if text and self._whitespace:
            shared = _shared_length(text, self._whitespace)
            text = text[shared:]
            self._whitespace = "" if text else self._whitespace[shared:]
        self.offset += len(text)
        return text

    def close(self) -> str:
        """No more text follows. Returns what was held back in case it was an echo."""
        held = self._no_echo() if self._prefill else ""
        self.offset += len(held)  # `new_text` took it off when it first came, and is about to again.
        return self.new_text(held)

    def refuse(self, fault: str = "does not follow on from") -> NoReturn:
        """The reply is not the rest of this answer, so none of it passes from here on."""
        self._is_broken = True
        error = malformed(f"the continuation {fault} the text that it was given")
        error.blames_model = True
        raise error

    def _after_echo(self, text: str) -> str:
        expected = self._prefill[self._matched : self._matched + len(text)]
        shared = _shared_length(text, expected)
        self._matched += shared
        if shared < len(expected):
            return self._no_echo() + text[shared:]
        if self._matched < len(self._prefill):
            return ""
        if self._matched < SHORTEST_ECHO and not self._must_echo:
            self.refuse()
        self._prefill = ""
        return text[shared:]

    def _no_echo(self) -> str:
        if self._must_echo or self._matched >= RESTART:
            self.refuse()
        held, self._prefill = self._prefill[: self._matched], ""
        return held


def _shared_length(one: str, other: str) -> int:
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))
