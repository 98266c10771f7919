"""The place where a continuation joins the text before it: no character twice, and none missing."""

from typing import NoReturn

from adapters.errors import malformed
from adapters.translation.prefill import Echo

# Where a server may or may not echo, a shorter repeat of the prefill could as well be new text.
SHORTEST_ECHO = 6
# And a reply that follows the prefill for this long, and then departs from it, has begun the answer again.
RESTART = 16


class Seam:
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
        self.offset += len(held)  # It is about to be taken in for the second time.
        return self.new_text(held)

    def refuse(self) -> NoReturn:
        """The reply is not the rest of this answer, so none of it passes from here on."""
        self._is_broken = True
        raise malformed("the continuation does not follow on from the text that it was given")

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
