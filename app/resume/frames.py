"""The ids of events, and how a stored stream is cut into events again.

An id is the answer's id, the place in the body where the event's record begins, and the event's place in that
record. So a reader finds its place with no search, and an id from one generation can never be taken for an id
from another. Version 0.2 stored events without records, so its ids have no third part.
"""

import re
from typing import NamedTuple

from msgspec import Raw, Struct, json

from app.resume.errors import not_found

END = b"\n\n"
# This keepalive has no blank line after it, and so ends no event. Once OpenAI's SDK has seen an id, it fails
# on an event without data.
KEEPALIVE = b": keepalive\n"
ANSWER_ID = "[0-9a-f]{24}"


class EventId(NamedTuple):
    answer_id: str
    offset: int
    within: int | None

    @classmethod
    def parse(cls, text: str) -> "EventId":
        """Raises a 404."""
        if not (found := re.fullmatch(f"({ANSWER_ID})-([0-9]{{1,12}})(?:-([0-9]{{1,12}}))?", text.strip())):
            raise not_found()
        return cls(found[1], int(found[2]), int(found[3]) if found[3] else None)

    @property
    def line(self) -> bytes:
        return f"id: {'-'.join(str(part) for part in self if part is not None)}\n".encode()


def with_ids(frames: bytes, record: bytes, within: int) -> bytes:
    """Puts an `id:` line before each event. They will be stored from byte `within` of the named `record`."""
    if frames.find(END) == len(frames) - len(END):  # Most reads bring a single event.
        return b"id: %b-%d\n%b" % (record, within, frames)
    marked = bytearray()
    for frame in frames.split(END)[:-1]:
        marked += b"id: %b-%d\n%b\n\n" % (record, within + len(marked), frame)
    return bytes(marked)


def start_of_last(frames: bytes) -> int:
    """Where the last of these events begins. Keepalives may follow it."""
    before = frames.rfind(END, 0, frames.rfind(END))
    return 0 if before < 0 else before + len(END)


def last_data_in(frames: bytes) -> bytes:
    return frames[start_of_last(frames) :].partition(b"\ndata: ")[2].partition(b"\n")[0]


class ResponseEvent(Struct):
    response: Raw = Raw()


def response_in(events: bytes) -> bytes:
    """For /v1/responses: the response that the last of these events carries."""
    return bytes(json.decode(last_data_in(events), type=ResponseEvent).response)


class Splitter:
    """Turns pages, which may end anywhere, into whole events, so that an error can be sent at any time."""

    def __init__(self, skip: int = 0, first_line: bytes = b"") -> None:
        """It leaves out `skip` events, the first of which must begin with `first_line`."""
        self.skip = skip
        self.last_skipped = b""
        self.first_line = first_line
        self._rest = bytearray()

    @property
    def is_idle(self) -> bool:
        """Whether whole events would pass unchanged."""
        return not (self.skip or self._rest)

    def feed(self, page: bytes) -> bytes:
        """Raises a 404 if the body does not begin with `first_line`."""
        rest = self._rest
        searched = max(len(rest) - 1, 0)
        rest += page
        if rest.endswith(KEEPALIVE):
            size = len(rest)
        elif (last := rest.rfind(END, searched)) >= 0:
            size = last + len(END)
        else:
            return b""
        frames = bytes(rest[:size])
        del rest[:size]
        return self._without_skipped(frames) if self.skip else frames

    def _without_skipped(self, frames: bytes) -> bytes:
        if not frames.startswith(self.first_line):
            raise not_found()
        self.first_line = b""
        *skipped, after = frames.split(END, self.skip)
        self.skip -= len(skipped)
        if skipped:
            self.last_skipped = skipped[-1] + END
        return b"" if self.skip else after
