"""What every framing gives, and the shape that they share."""

from collections.abc import Iterator
from typing import Protocol

from msgspec import Struct

from adapters.errors import UpstreamError, malformed, past_limit
from adapters.json_values import Json, nests_deeper
from app.framing.json_scanner import MAX_DEPTH, JsonScanner

SHALLOW_BYTES = 2 * MAX_DEPTH  # An event of this size has no room for more levels than are allowed.
COUNTED_BYTES = 64 * 1024  # A larger event is mostly long strings, so its values are quicker to walk.


class Event(Struct, gc=False, eq=False):
    name: str
    data: bytes
    json: Json | None = None  # The data, if it is a JSON object.
    has_surrogates: bool = False  # The other half may be in the next event, so a stage decides.

    @property
    def kind(self) -> str:
        """For people to read: its name or, if it has none, the `type` in its data."""
        kind = self.json.get("type") if self.json and self.name == "message" else None
        return "[DONE]" if self.data == b"[DONE]" else kind if isinstance(kind, str) else self.name


class Framer(Protocol):
    """Events come one by one, so that a fault is raised after all that went before it."""

    def feed(self, data: bytes) -> Iterator[Event]: ...

    def close(self) -> Iterator[Event]:
        """No more bytes will come."""

    @property
    def is_mid_event(self) -> bool:
        """After `close`: whether the bytes ended inside an event."""


def event_too_large(limit: int) -> UpstreamError:
    return past_limit("upstream_event_too_large", f"an event is larger than {limit} bytes")


def is_too_deep(event: Event) -> bool:
    """Later stages walk JSON by recursion, and Python's stack has a limit."""
    is_cheap_to_count = event.json is None or len(event.data) < COUNTED_BYTES
    if is_cheap_to_count and event.data.count(b"{") + event.data.count(b"[") <= MAX_DEPTH:
        return False
    if event.json is not None:
        return nests_deeper(event.json, MAX_DEPTH)
    (scanner := JsonScanner()).feed(event.data)
    return scanner.is_too_deep


def too_deep() -> UpstreamError:
    return malformed(f"an event is nested more than {MAX_DEPTH} levels deep")
