"""Finds where a JSON object or array ends, in pieces that are cut anywhere, reading each byte once."""

import re

MAX_DEPTH = 256

_STRING_BODY = rb'(?:[^"\\]++|\\.)*+'
_IN_STRING = re.compile(_STRING_BODY, re.DOTALL)
# Up to the next bracket: whole strings, and the characters of numbers, true, false, null, NaN and Infinity.
_BETWEEN_BRACKETS = re.compile(rb'(?:[\s,:0-9.+\-eEtrufalsnNIiy]++|"%b")*+' % _STRING_BODY, re.DOTALL)


class JsonScanner:
    def __init__(self) -> None:
        self.in_string = False
        self.is_broken = False  # It met what no JSON holds, or too many levels, and reads no further.
        self.is_too_deep = False
        self._depth = 0
        self._after_backslash = False

    def feed(self, data: bytes, at: int = 0) -> int | None:
        """The offset just past the closing bracket, if it is in `data`."""
        while at < len(data) and not self.is_broken:
            if self.in_string:
                at = self._skip_string(data, at)
                continue
            at = _BETWEEN_BRACKETS.match(data, at).end() + 1  # type: ignore[union-attr]
            match data[at - 1 : at]:
                case b'"':
                    self.in_string = True
                case b"{" | b"[":
                    self._depth += 1
                    self.is_broken = self.is_too_deep = self._depth > MAX_DEPTH
                case b"}" | b"]" if self._depth:
                    self._depth -= 1
                    if not self._depth:
                        return at
                case stray:
                    self.is_broken = bool(stray)
        return None

    def _skip_string(self, data: bytes, at: int) -> int:
        at = _IN_STRING.match(data, at + self._after_backslash).end()  # type: ignore[union-attr]
        stop = data[at : at + 1]
        self._after_backslash = stop == b"\\"
        self.in_string = stop != b'"'
        return at + 1
