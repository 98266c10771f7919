"""A place in a text that is still coming. Methods that may have to wait for more are generators."""

import re
from collections.abc import Generator, Iterable
from functools import cache
from io import StringIO
from typing import TypeVar

Result = TypeVar("Result")
Reading = Generator[None, None, Result]

BLANKS = re.compile(r"\s*")


class Mismatch(Exception):  # noqa: N818
    """The text does not go on as the grammar wants."""


def one_of(tokens: Iterable[str]) -> re.Pattern[str]:
    """Matches the longest of the tokens, or the start of one at the end of the text."""

    def after(rests: set[str]) -> str:
        firsts = sorted({rest[0] for rest in rests if rest})
        branches = [re.escape(first) + after({r[1:] for r in rests if r[:1] == first}) for first in firsts]
        return "(?:" + "|".join([*branches, "" if "" in rests else r"\Z"]) + ")"

    return re.compile(after(set(tokens)).removesuffix(r"|\Z)") + ")")


@cache
def _compiled(tokens: tuple[str, ...]) -> tuple[re.Pattern[str], frozenset[str]]:
    """The pattern, and the matches that more text could make longer."""
    return one_of(tokens), frozenset(token[:end] for token in tokens for end in range(len(token)))


class Cursor:
    def __init__(self, tokens: tuple[str, ...]) -> None:
        """`tokens` are those that may stand between calls."""
        self._tokens = tokens
        self.length = 0  # Of all the text so far.
        self.is_ended = False  # No more will come.
        self.has_run_out = False  # A grammar has looked past the end.
        self._all = StringIO(newline="")
        # The last of the text, from the place at which the cursor last waited.
        self._window = ""
        self._at = 0

    @property
    def position(self) -> int:
        return self.length - len(self._window) + self._at

    def add(self, text: str) -> None:
        self._all.seek(self.length)
        self.length += self._all.write(text)
        self._window, self._at = self._window[self._at :] + text, 0

    def text(self, start: int, end: int | None = None) -> str:
        self._all.seek(start)
        return self._all.read((self.position if end is None else end) - start)

    def move_to(self, position: int) -> None:
        self._at += position - self.position
        if self._at < 0:
            self._window, self._at = self.text(position, self.length), 0

    def peek(self) -> Reading[str]:
        """The next character, or "" at the end."""
        while self._at == len(self._window) and (yield from self._more()):
            pass
        return self._window[self._at : self._at + 1]

    def span(self, characters: re.Pattern[str]) -> Reading[str]:
        """Reads on for as long as a pattern of the form `[...]*` matches."""
        start = self.position
        while True:
            self._at = characters.match(self._window, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._window) or not (yield from self._more()):
                return self.text(start)

    def take(self, *tokens: str) -> Reading[str]:
        """Reads the token that comes next. If none does, it returns "" and stays where it is."""
        pattern, unfinished = _compiled(tokens)
        while True:
            found = match[0] if (match := pattern.match(self._window, self._at)) else ""
            may_grow = self._at + len(found) == len(self._window) and found in unfinished
            if not (may_grow and (yield from self._more())):
                found = found if found in tokens else ""
                self._at += len(found)
                return found

    def next(self, *tokens: str) -> Reading[str]:
        """As `take`, after any blanks."""
        yield from self.span(BLANKS)
        return (yield from self.take(*tokens))

    def expect(self, *tokens: str) -> Reading[str]:
        if token := (yield from self.next(*tokens)):
            return token
        raise Mismatch

    def is_at_a_token_or_the_end(self) -> Reading[bool]:
        return bool((yield from self.next(*self._tokens))) or not (yield from self.peek())

    def find(self, *tokens: str) -> Reading[str]:
        """Reads up to and with the first of these tokens, and returns that."""
        pattern, _ = _compiled(tokens)
        while True:
            match = pattern.search(self._window, self._at)
            self._at = match.start() if match else len(self._window)
            if token := (yield from self.take(*tokens)):
                return token
            if self._at == len(self._window):
                raise Mismatch
            self._at += 1

    def until(self, token: str) -> Reading[str]:
        """As `find`, but returns the text before the token."""
        start = self.position
        yield from self.find(token)
        return self.text(start, self.position - len(token))

    def _more(self) -> Reading[bool]:
        if self.is_ended:
            self.has_run_out = True
            return False
        yield
        return True
