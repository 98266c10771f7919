"""Bytes to lines, for any framing that has lines. It knows nothing of fields or JSON."""


class LineReader:
    """LF, CRLF and CR each end a line (WHATWG 9.2.5). UTF-8 never has these bytes inside a character."""

    def __init__(self) -> None:
        self.unfinished = bytearray()
        self._after_cr = False  # A CR ends its line at once; the LF that may follow is in the next read.

    def feed(self, data: bytes) -> list[bytes]:
        if not data:
            return []
        last = data[-1]
        # Unlike str.splitlines, this leaves U+2028 and U+0085 alone.
        lines = data.splitlines()
        if self._after_cr and data[0] == 10:
            del lines[0]
        self._after_cr = last == 13
        tail = lines.pop() if last != 10 and last != 13 else None
        if self.unfinished and lines:
            lines[0] = b"".join((self.unfinished, lines[0]))
            self.unfinished.clear()
        if tail:
            self.unfinished += tail
        return lines

    def close(self) -> bytes:
        """The last line, which had no end."""
        line, self.unfinished = bytes(self.unfinished), bytearray()
        return line
