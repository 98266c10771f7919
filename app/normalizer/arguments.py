"""One call's arguments as they come in, and whether they are whole yet. How they were cut never matters."""

import json
import re
from functools import cached_property

from app.framing.json_scanner import JsonScanner

# Vendors send `{}` or `null` for "no arguments", sometimes just before or after the real ones.
_BLANK = re.compile(rb"(?:\s|\{\s{0,64}\}|null)*+")
_MAY_BE_BLANK = re.compile(rb"(?:\{\s{0,64}|n|nu|nul)?")


class Arguments:
    def __init__(self) -> None:
        self.is_closed = False
        self._scanner = JsonScanner()
        self._opening = b""  # Held back while it may still turn out to be blank.
        self._data = bytearray()
        self._taken = 0

    @property
    def text(self) -> str:
        return (self._opening + self._data).decode()

    @property
    def is_empty(self) -> bool:
        return not (self._opening or self._data)

    @property
    def cannot_be_an_object(self) -> bool:
        return self._scanner.is_broken or self._data[:1] not in b"{"

    def add(self, data: bytes, at: int = 0) -> int:
        """Read `data` from `at` until the arguments close. Returns the offset of what is left."""
        if not self._data:
            if self._opening:
                opening, self._opening = self._opening, b""
                return at + self.add(opening + data[at:]) - len(opening)
            at = _BLANK.match(data, at).end()  # type: ignore[union-attr]
            if _MAY_BE_BLANK.fullmatch(data, at):
                self._opening = data[at:]
                return len(data)
        end = self._scanner.feed(data, at)
        self.is_closed = end is not None
        self._data += data[at:end]
        return end or len(data)

    def is_finished(self) -> bool:
        """Whether the model wrote them to their end.

        If they are then not valid JSON, the client judges that.
        """
        return self.is_closed or self.is_empty or (self._scanner.is_broken and self.text.rstrip()[-1:] == "}")

    def is_enclosed(self) -> bool:
        """Whether text that does not begin as JSON arguments do has closed its quotes or fence, if any."""
        text = self.text.rstrip()
        if opening := next(filter(text.startswith, ("```", '"', "'")), ""):
            return text[len(opening) :].endswith(opening)
        return not text.startswith(("{", "[", "`"))

    def says_the_same(self, other: "Arguments") -> bool:
        """For arguments that are closed."""
        return self._meaning == other._meaning

    def take(self) -> str:
        """What has not been handed on yet."""
        fresh, self._taken = self._data[self._taken :], len(self._data)
        return fresh.decode()

    def take_rest(self, may_be_empty: bool) -> str:
        return "{}" if self.is_empty and may_be_empty else self._opening.decode() + self.take()

    @cached_property
    def _meaning(self) -> object:
        return meaning_of(self.text)


def meaning_of(arguments: str) -> object:
    """Equal for arguments that differ only in layout, escapes and the order of their keys."""
    try:
        # Numbers stay as digits, or `1` would equal `true` and long ones would be rounded.
        return json.loads(arguments, strict=False, parse_int=str.encode, parse_float=str.encode)
    except (ValueError, RecursionError):
        return arguments
