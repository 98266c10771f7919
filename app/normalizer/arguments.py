"""One call's arguments as they come in, and whether they are whole yet."""

import re

from adapters.errors import malformed
from app.framing.json_scanner import JsonScanner

# What vendors send for "no arguments", sometimes just before the real ones.
_NOTHING = re.compile(r"(?:\s|\{\s*\}|null)*+")
_MAY_BE_NOTHING = re.compile(r"(?:\{\s{0,16}|n|nu|nul)?")


class Arguments:
    def __init__(self) -> None:
        self.is_closed = False
        self._scanner = JsonScanner()
        self._opening = ""  # Held back while it may still turn out to mean nothing.
        self._pieces: list[str] = []
        self._taken = 0

    @property
    def text(self) -> str:
        return self._opening + "".join(self._pieces)

    @property
    def is_empty(self) -> bool:
        return not (self._opening or self._pieces)

    def add(self, text: str) -> None:
        if not self._pieces:
            text = self._opening + text
            text = text[_NOTHING.match(text).end() :]  # type: ignore[union-attr]
            self._opening = text if _MAY_BE_NOTHING.fullmatch(text) else ""
            if self._opening:
                return
        if not text:
            return
        data = text.encode()
        if (end := self._scanner.feed(data)) is not None:
            self.is_closed = True
            text, tail = data[:end].decode(), data[end:].decode().strip()
            if tail and not _NOTHING.fullmatch(tail) and tail != (self.text + text).strip():
                raise malformed("a tool call's arguments go on after their end")
        self._pieces.append(text)

    def is_finished(self) -> bool:
        """A model may write what is not JSON. That is the client's to judge, if the model wrote it all."""
        return self.is_closed or self.is_empty or (self._scanner.is_broken and self.text.rstrip()[-1:] == "}")

    def take(self) -> str:
        """What has not been handed on yet."""
        fresh, self._taken = self._pieces[self._taken :], len(self._pieces)
        return "".join(fresh)

    def take_rest(self, may_be_empty: bool) -> str:
        return "{}" if self.is_empty and may_be_empty else self._opening + self.take()
