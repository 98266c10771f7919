"""Numbers events and makes frames of them."""

from adapters.json_values import Json, encode
from app.apis.frames import joined


class Events:
    def __init__(self) -> None:
        self.frames: list[bytes] = []
        self.count = 0

    def send(self, kind: str, fields: Json) -> None:
        event = encode({"type": kind, **fields, "sequence_number": self.count})
        self.frames.append(b"event: %b\ndata: %b\n\n" % (kind.encode(), event))
        self.count += 1

    def take_back(self) -> None:
        """Undoes the last `send`."""
        self.frames.pop()
        self.count -= 1

    def take(self) -> bytes:
        frames, self.frames = self.frames, []
        return joined(frames)


class StreamedText:
    """A text that is sent in `delta` events, from a frame that is encoded once."""

    def __init__(self, events: Events, kind: str, fields: Json) -> None:
        self._events = events
        self._pieces: list[str] = []
        opening = b"event: %b\ndata: %b" % (kind.encode(), encode({"type": kind, **fields})[:-1])
        self._frame = opening.replace(b"%", b"%%") + b',"delta":%b,"sequence_number":%d}\n\n'

    def add(self, text: str) -> None:
        events = self._events
        events.frames.append(self._frame % (encode(text), events.count))
        events.count += 1
        self._pieces.append(text)

    def add_sent(self, text: str) -> None:
        """For a piece that went in an event of another shape."""
        self._pieces.append(text)

    @property
    def text(self) -> str:
        self._pieces = ["".join(self._pieces)]
        return self._pieces[0]
