"""Server-sent events: lines to events, by the WHATWG rules, with a named repair for each departure.

By those rules a blank line ends an event. Vendors forget it, and put raw newlines inside JSON, so here an
event whose data is a JSON object ends where that object closes. Other data waits for its blank line.
"""

import re
from collections.abc import Generator, Iterator
from enum import Enum, auto
from typing import cast

from adapters.errors import UpstreamError, malformed
from adapters.json_values import Json, decode
from app.framing.events import Event, event_too_large
from app.framing.json_events import json_event
from app.framing.json_scanner import JsonScanner
from app.framing.lines import LineReader
from app.repairs import Repair, Repairs

DONE = b"[DONE]"

Steps = Generator[Event, None, int]  # Yields events, and returns how far into the line it has read.

# An event as vendors nearly always frame it, with its name and its JSON. Or else, all up to a blank line.
_USUAL_OR_OTHER = re.compile(rb"(?:event: ([\w.]++)\n|)data: (\{.*+)\n\n|((?:.+\n?)++\n?|\n+)")
_FIELD = re.compile(rb"([\w.-]*)(?:: ?|$)")
_VALUE_START = re.compile(rb"[ \t]*((?:data: *)*)(?=\{|\[DONE\])")
_GLUED_DATA = re.compile(rb"data: ?(?=\{)")
_SPACE = re.compile(rb"\s*")


class Owed(Enum):
    """What the stream has so far left out, which needs a repair if more data or the body's end comes next."""

    NOTHING = auto()
    BLANK_LINE = auto()
    PREFIX = auto()  # The body opened with bare JSON, which is fine only if that is all of it.


NOTHING, BLANK_LINE, PREFIX = Owed  # As globals, since an enum's attribute is slow to look up.


class OpenJson:
    """An object that did not close on the line where it began."""

    def __init__(self, is_bare: bool) -> None:
        self.scanner = JsonScanner()
        self.is_bare = is_bare
        self.passed_blank_line = False
        self.ran_on = False


class SseParser:
    def __init__(self, repairs: Repairs, max_event_bytes: int) -> None:
        self._repairs = repairs
        self._limit = max_event_bytes
        self._lines = LineReader()
        self._name = ""
        self._data: bytearray | None = None
        self._json: OpenJson | None = None
        self._last: Event | None = None  # Whole, but its blank line has not come yet.
        self._owed: Owed = NOTHING
        self._is_at_start = True
        self._is_between_events = not repairs.strict
        self.is_mid_event = False

    def feed(self, data: bytes) -> Iterator[Event]:
        data, fits = self._lines.without_cr(data), len(data) <= self._limit
        last_name, decoded_name = b"", "message"
        for name, payload, other in _USUAL_OR_OTHER.findall(data):
            # This gives what `_read_lines` would, in a third of the time.
            if payload and fits and self._is_between_events:
                if name != last_name:
                    last_name, decoded_name = name, name.decode() or "message"
                try:
                    event = Event(decoded_name, payload, decode(payload))
                except (ValueError, RecursionError):
                    pass
                else:
                    self._is_at_start = False
                    yield event
                    continue
            elif other == b"data: [DONE]\n\n" and fits and self._is_between_events:
                self._is_at_start = False
                yield Event("message", DONE)
                continue
            yield from self._read_lines(other or _framed(name, payload))

    def close(self) -> Iterator[Event]:
        line = self._lines.close()
        if self._json or b"{" in line or DONE in line or line.startswith(b"error:"):
            yield from self._read_line(line) if line else ()
        elif line.strip() and self._is_at_start and not _FIELD.match(line):
            raise _stray_text()
        elif line.strip() and not line.startswith(b":"):
            self.is_mid_event = True
        if self._json and self._json.passed_blank_line:
            yield from self._end_event()
        elif self._data is not None:
            self.is_mid_event = True
            if self._name == "error":
                yield from self._end_event()
        elif self._owed is BLANK_LINE:
            self._repairs.note(Repair.UNTERMINATED_EVENT)
        elif self._owed is PREFIX:
            yield from self._end_event()

    def _read_lines(self, data: bytes) -> Iterator[Event]:
        for line in self._lines.split(data):
            if len(line) > self._limit:
                raise event_too_large(self._limit)
            yield from self._read_line(line)
        if len(self._lines.unfinished) + len(self._data or b"") > self._limit:
            raise event_too_large(self._limit)
        has_begun = self._lines.unfinished or self._name or self._last or self._data is not None
        self._is_between_events = not (has_begun or self._repairs.strict) and self._owed is NOTHING

    def _read_line(self, line: bytes) -> Iterator[Event]:
        if self._json:
            at = yield from self._continue_json(self._json, line)
        elif not line.strip():
            yield from self._end_event()
            return
        else:
            at = yield from self._read_field(line, 0)
        while (at := _skip_space(line, at)) < len(line):
            self._repairs.note(Repair.GLUED_EVENTS)
            self._owed = NOTHING
            at = yield from self._read_field(line, at)

    def _read_field(self, line: bytes, at: int) -> Steps:
        if line.startswith((b"{", DONE), start := _skip_space(line, at)):
            return (yield from self._read_data(line, start, is_bare=True))
        if not (field := _FIELD.match(line, at)) or (field[1] != b"data" and field[1].lower() == b"data"):
            raise _stray_text()
        if field[1] == b"data":
            return (yield from self._read_data(line, field.end()))
        if field[1].lower() == b"error":
            self._name = "error"
            end = yield from self._read_data(line, field.end())
            yield from self._end_event() if self._data is not None and not self._json else ()
            return end
        if field[1] == b"event":
            glued = _GLUED_DATA.search(line, field.end())
            end = glued.start() if glued else len(line)
            self._name = line[field.end() : end].decode(errors="replace")
            self._is_at_start = False
            return end
        return len(line)  # A comment, `id`, `retry` or an unknown field.

    def _read_data(self, line: bytes, at: int, is_bare: bool = False) -> Steps:
        start = _VALUE_START.match(line, at)
        if not start and self._data is None and _skip_space(line, at) == len(line) and self._last:
            return len(line)  # An empty line of data after whole JSON adds nothing.
        if self._data and not self._data.isspace() and not is_bare:
            self._append(b"\n" + line[at:])
            return len(line)
        yield from self._end_event() if self._data and not self._data.isspace() else ()
        self._note_how_it_begins(is_bare)
        if not start:
            self._append(line[at:] if self._data is None else b"\n" + line[at:])
            return len(line)
        if start[1]:
            self._repairs.note(Repair.DOUBLED_PREFIX)
        if line.startswith(DONE, start.end()):
            yield from self._whole(Event(self._name or "message", DONE))
            return start.end() + len(DONE)
        # Most objects fill their line, and need no scan. To try each of many glued ones would take too long.
        if at <= len(b"data: ") and (json := _if_json(payload := line[start.end() :])):
            yield from self._whole(Event(self._name or "message", payload, json), is_bare)
            return len(line)
        self._data, self._json = bytearray(), OpenJson(is_bare)
        return (yield from self._scan(self._json, line, start.end()))

    def _note_how_it_begins(self, is_bare: bool) -> None:
        if self._owed is BLANK_LINE:
            self._repairs.note(Repair.MISSING_BLANK_LINE)
        if self._owed is PREFIX or (is_bare and not self._is_at_start):
            self._repairs.note(Repair.BARE_JSON)
        self._owed = PREFIX if is_bare and self._is_at_start else NOTHING
        self._is_at_start, self._last = False, None

    def _continue_json(self, json: OpenJson, line: bytes) -> Steps:
        field = _FIELD.match(line)
        is_data = bool(field and field[1] == b"data") and not json.is_bare
        at = 0
        if json.scanner.in_string and (json.passed_blank_line or json.ran_on or not is_data):
            json.ran_on = json.ran_on or bool(line)  # Inside a string, even `data:` is text.
        elif is_data and not json.passed_blank_line:
            at = field.end()  # type: ignore[union-attr]
        elif field and field[1] in (b"data", b"event") and json.passed_blank_line:
            yield from self._end_event()
            return (yield from self._read_field(line, 0))
        elif line and field and field[1] in (b"", b"id", b"retry", b"event") and not json.is_bare:
            return (yield from self._read_field(line, 0))
        elif line and not json.ran_on and not json.is_bare:
            json.ran_on = True
            self._repairs.note(Repair.UNPREFIXED_LINE)
        json.passed_blank_line |= not line
        self._append(b"\n")
        json.scanner.feed(b"\n")
        return (yield from self._scan(json, line, at))

    def _scan(self, json: OpenJson, line: bytes, at: int) -> Steps:
        end = json.scanner.feed(line, at)
        self._append(line[at:end])
        if end is not None:
            data = bytes(self._data or b"")
            yield from self._whole(json_event(self._name or "message", data, self._repairs), json.is_bare)
        elif json.scanner.is_broken:  # Not JSON after all, so the WHATWG rules alone apply.
            self._json = None
            yield from self._end_event() if json.is_bare or json.passed_blank_line or json.ran_on else ()
        return end or len(line)

    def _append(self, piece: bytes) -> None:
        if self._data is None:
            self._data = bytearray()
        self._data += piece
        if len(self._data) > self._limit:
            raise event_too_large(self._limit)

    def _whole(self, event: Event, is_bare: bool = False) -> Iterator[Event]:
        """If strict, the event waits for its blank line, since only that shows it to be well framed."""
        self._name, self._data, self._json, self._last = "", None, None, event
        if not is_bare and event.name != "error":
            self._owed = BLANK_LINE
        if not self._repairs.strict or event.name == "error":
            yield event

    def _end_event(self) -> Iterator[Event]:
        name, data, last = self._name, self._data, self._last
        self._name, self._data, self._json, self._last = "", None, None, None
        if self._owed is BLANK_LINE:
            self._owed = NOTHING
        if data and not data.isspace():
            yield Event(name or "message", bytes(data))
        elif last and name == "error":  # The name may follow the data.
            yield json_event(name, last.data, self._repairs)
        elif last and self._repairs.strict:
            yield last


def _framed(name: bytes, payload: bytes) -> bytes:
    return b"%bdata: %b\n\n" % (name and b"event: %b\n" % name, payload)


def _if_json(payload: bytes) -> Json | None:
    try:
        return cast(Json, decode(payload))
    except (ValueError, RecursionError):
        return None


def _skip_space(line: bytes, at: int) -> int:
    return _SPACE.match(line, at).end()  # type: ignore[union-attr]


def _stray_text() -> UpstreamError:
    return malformed("the stream holds text that is neither an SSE field nor JSON")
