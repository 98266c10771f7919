"""Bytes to lines, for any framing that has lines. It knows nothing of fields or JSON."""

LF = 10
CR = 13


class LineReader:
    """LF, CRLF and CR each end a line (WHATWG 9.2.5). UTF-8 never has these bytes inside a character."""

    __slots__ = ("_after_cr", "unfinished")

    def __init__(self) -> None:
        self.unfinished = bytearray()
        self._after_cr = False  # A CR ends its line at once; the LF that may follow is in the next read.

    def without_cr(self, data: bytes) -> bytes:
        """The next read, with LF for every line's end."""
        if not (CR in data or (self._after_cr and data)):
            return data
        if self._after_cr and data[0] == LF:
            data = data[1:]
        self._after_cr = data.endswith(b"\r")
        return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")

    def split(self, data: bytes) -> list[bytes]:
        """The lines that end in this piece of what `without_cr` gave."""
        lines = data.split(b"\n")
        tail = lines.pop()
        if lines and self.unfinished:
            lines[0] = b"".join((self.unfinished, lines[0]))
            self.unfinished.clear()
        if tail:
            self.unfinished += tail
        return lines

    def close(self) -> bytes:
        """The last line, which had no end."""
        line, self.unfinished = bytes(self.unfinished), bytearray()
        return line
