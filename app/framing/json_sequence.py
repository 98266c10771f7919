"""JSON objects one after another: a line each (NDJSON), or as the elements of an array that streams."""

import re
from collections.abc import Iterator

from adapters.errors import UpstreamError, malformed
from app.framing.events import Event, event_too_large, too_deep
from app.framing.json_events import json_event
from app.framing.json_scanner import JsonScanner
from app.repairs import Repair, Repairs

_SPACE = re.compile(rb"\s*")


class NdjsonParser:
    def __init__(self, repairs: Repairs, max_event_bytes: int) -> None:
        self._repairs = repairs
        self._limit = max_event_bytes
        self._scanner: JsonScanner | None = None  # While an object is open.
        self._object = bytearray()
        self._is_separated = True

    @property
    def is_mid_event(self) -> bool:
        return self._scanner is not None

    def feed(self, data: bytes) -> Iterator[Event]:
        at = 0
        while at < len(data):
            if not self._scanner:
                at = self._read_gap(data, at)
                continue
            end = self._scanner.feed(data, at)
            self._object += data[at:end]
            if self._scanner.is_broken:
                raise too_deep() if self._scanner.is_too_deep else malformed("an event holds broken JSON")
            if len(self._object) > self._limit:
                raise event_too_large(self._limit)
            if end is None:
                return
            whole, at = bytes(self._object), end
            self._scanner, self._object, self._is_separated = None, bytearray(), False
            yield json_event("message", whole, self._repairs)

    def close(self) -> Iterator[Event]:
        return iter(())

    def _read_gap(self, data: bytes, at: int) -> int:
        """Reads white space, and then one byte if it does not open an object."""
        end = _SPACE.match(data, at).end()  # type: ignore[union-attr]
        self._read_space(data[at:end])
        mark = data[end : end + 1]
        if mark == b"{":
            if not self._is_separated:
                self._repairs.note(Repair.GLUED_EVENTS)
            self._scanner = JsonScanner()
            return end
        if mark:
            self._read_mark(mark)
        return end + 1

    def _read_space(self, space: bytes) -> None:
        self._is_separated |= b"\n" in space or b"\r" in space

    def _read_mark(self, mark: bytes) -> None:
        raise _stray_text()


class ArrayParser(NdjsonParser):
    """Google streams one when it is not asked for SSE. Commas do what line ends do in NDJSON."""

    _is_open = False
    _is_closed = False

    @property
    def is_mid_event(self) -> bool:
        return super().is_mid_event or not self._is_closed

    def _read_space(self, space: bytes) -> None:
        pass

    def _read_mark(self, mark: bytes) -> None:
        if mark == b"[" and not self._is_open:
            self._is_open = True
        elif mark == b"," and not self._is_separated:
            self._is_separated = True
        elif mark == b"]" and not self._is_closed:
            self._is_closed = True
        else:
            raise _stray_text()


def _stray_text() -> UpstreamError:
    return malformed("the stream holds text that is not a JSON object")
