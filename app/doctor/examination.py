"""Where in a body each event, each output and each repair lies, and where reading stopped."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from msgspec import Struct

from adapters.deltas import Delta
from adapters.errors import bad_answer
from app.capture.format import Capture
from app.capture.frames import frames_of
from app.doctor.leaks import leaked_family
from app.doctor.output import Piece, pieces_of
from app.doctor.reading import Reader
from app.framing.events import Event
from app.repairs import Repair
from app.tools.markup.families import Family

# The normalizer makes these, so they belong to the event before, not to the one that is being framed.
AFTER_FRAMING = (
    Repair.SPLIT_SURROGATE_PAIR,
    Repair.LONE_SURROGATE,
    Repair.MISSING_FINISH_REASON,
    Repair.UNKNOWN_FINISH_REASON,
)
# A capture does not hold the request or all the settings, so reading it does not bring these about again.
NEED_THE_REQUEST = ("upstream_leaked_call", "upstream_invalid_call", "upstream_repetition")
_LINE_END = re.compile(rb"\r\n?|\n|\Z")
_DATA_START = re.compile(rb"\{|(?<=data:)")
_SPACE = re.compile(rb"\s*")


@dataclass(slots=True)
class Seen:
    """An event. The offsets are those of its data."""

    start: int
    end: int
    kind: str
    is_json: bool
    has_output: bool = False
    output: tuple[Piece, ...] = ()


class Repaired(Struct):
    name: str
    offset: int


class Examination:
    def __init__(self, capture: Capture, vendor: str) -> None:
        self.capture, self.vendor = capture, vendor
        self.events: list[Seen] = []
        self.repairs: list[Repaired] = []
        self.refused: Seen | None = None  # An event that was whole, and that the adapter failed on.
        self.delta_kinds: set[type[Delta]] = set()
        self._deltas: list[Delta] = []
        self._reader = reader = Reader(capture, vendor)
        self.normalizer = reader.pipeline.normalizer
        self._counts: Counter[str] = Counter()
        self._last_output = 0
        self._event: Event | None = None
        reader.pipeline.on_event = self._note_event
        for deltas in reader.read(_unit_ends(capture.body)):
            self._note_progress(reader.piece.start, deltas)
        self.error = reader.error
        if self.error and self._event is not reader.pipeline.last_event:
            self.refused = self.events.pop()
        if (cause := capture.ending.cause) and cause.code in NEED_THE_REQUEST:
            self.error = bad_answer(cause.code, cause.message)

    @cached_property
    def leak(self) -> Family | None:
        """The markup of a tool call that ends the answer as text."""
        return leaked_family(self._deltas)

    @cached_property
    def stop(self) -> int:
        """The offset of the first byte that could not be read, or else of the end of what was."""
        if self.refused:
            return self.refused.start
        piece = self._reader.piece
        if not (self.error and piece):
            return piece.stop
        start = max(piece.start, self.events[-1].end if self.events else 0)
        return _SPACE.match(self.capture.body, start).end()  # type: ignore[union-attr]

    @property
    def stop_time(self) -> float:
        """When the bytes that could not be read came, or else when the stream ended."""
        end = self.refused.end if self.refused else self._reader.piece.stop
        is_in_the_bytes = self.error and self._reader.piece
        return self.time_of(end) if is_in_the_bytes else self.capture.ending.at

    @cached_property
    def split_characters(self) -> list[int]:
        """The cuts between reads that fall inside a character."""
        body, cuts = self.capture.body, self.capture.cuts[:-1]
        return [cut for cut in cuts if self.event_around(cut) and _is_mid_character(body, cut)]

    @cached_property
    def output_times(self) -> list[float]:
        return [self.time_of(event.end) for event in self.events if event.has_output]

    def event_around(self, cut: int) -> Seen | None:
        number = bisect_right(self.events, cut, key=lambda event: event.end)
        return next((event for event in self.events[number : number + 1] if event.start < cut), None)

    def read_of(self, end: int) -> int:
        """The number of the read that brought the byte before `end`."""
        return bisect_left(self.capture.cuts, end)

    def time_of(self, end: int) -> float:
        return self.capture.reads[self.read_of(end)][0]

    def _note_event(self, event: Event) -> None:
        body, fed = self.capture.body, self._reader.piece.stop
        after = self.events[-1].end if self.events else 0
        if event.data and (start := body.find(event.data, after, fed)) >= 0:
            end = start + len(event.data)
        else:  # Its data was joined from several lines.
            opening = _DATA_START.search(body, after, fed)
            start, end = opening.start() if opening else after, after + len(body[after:fed].rstrip())
        self._note_progress(start, self._reader.pipeline.take())
        self.events.append(Seen(start, end, event.kind[:100], event.json is not None))
        self._event = event

    def _note_progress(self, offset: int, deltas: list[Delta]) -> None:
        """Put what is new down to the last event or, for a repair of the framing, to `offset`."""
        pipeline, last = self._reader.pipeline, self.events[-1] if self.events else None
        self.delta_kinds.update(map(type, deltas))
        self._deltas += deltas
        if last:
            last.has_output |= self.normalizer.last_output != self._last_output
            self._last_output = self.normalizer.last_output
            last.output += tuple(piece for delta in deltas for piece in pieces_of(delta))
        for name, count in pipeline.repairs.counts.items():
            place = last.start if last and name in AFTER_FRAMING else offset
            self.repairs += [Repaired(name, place)] * (count - self._counts[name])
            self._counts[name] = count


def _unit_ends(body: bytes) -> Iterator[int]:
    """Fed a line or a frame at a time, the pipeline shows at which one each thing happens."""
    at = 0
    for frame in frames_of(body):
        yield (at := min(frame.end, len(body)))
    for line_end in _LINE_END.finditer(body, at):
        if line_end.end() > at:
            yield (at := line_end.end())


def _is_mid_character(body: bytes, cut: int) -> bool:
    before, after = body[max(cut - 3, 0) : cut], body[cut : cut + 3]
    apart = before.decode(errors="ignore") + after.decode(errors="ignore")
    return after[0] & 0xC0 == 0x80 and (before + after).decode(errors="ignore") != apart
