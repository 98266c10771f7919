"""The first three stages in a row, for one reply. It does no I/O, so offline tools run it too."""

from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator

from adapters.base import Adapter
from adapters.deltas import Delta, RawDelta
from adapters.errors import malformed, upstream_error
from adapters.replies.vendor_errors import vendor_error
from adapters.request import Api
from app.framing.detect import choose_framer, visible_start
from app.framing.events import SHALLOW_BYTES, Event, Framer, is_too_deep, too_deep
from app.normalizer import Normalizer
from app.normalizer.calls import CallIds
from app.normalizer.filters import add_mender, filters_for
from app.repairs import Repairs
from app.settings.stream import StreamSettings

# What reading raises when well-formed JSON has the wrong shape.
WRONG_SHAPE = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)
NOT_ITS_SHAPE = "an event does not have the shape that its protocol gives it"


class Pipeline:
    """Reading may raise an `UpstreamError`; `take` then still gives all that came before it."""

    def __init__(
        self,
        adapter: Adapter,
        settings: StreamSettings,
        status: int = 200,
        *,
        seed: str = "",
        choices: int = 1,
        api: Api = "chat",
    ) -> None:
        """`seed` makes the ids of calls that have none differ from other answers'. `api` is the client's."""
        endpoint = adapter.endpoint
        self.repairs = Repairs(settings.strict)
        translating = adapter.reader()
        self._reader = translating.for_client(api)
        call_ids = CallIds(seed, endpoint.issuer, endpoint.max_state_bytes)
        self.answer = Normalizer(self.repairs, call_ids, choices, is_native=self._reader is not translating)
        self.last_event: Event | None = None
        self.on_event: Callable[[Event], None] | None = None  # Called before the adapter reads it.
        # If set, a call reads no more events than this and leaves the rest for `resume`.
        self.events_per_turn: int | None = None
        self.backlog: Iterator[Event] | None = None
        self._settings = settings
        self._status = status
        self._framing = adapter.framing
        self._framer: Framer | None = None
        self._filters = filters_for(endpoint.options)
        self._opening = b""
        self._room = settings.max_response_bytes

    def feed(self, data: bytes) -> None:
        if self.answer.is_ended:
            return
        self._room -= len(data)
        if self._room < 0:
            self._read(self._last_events_in_room(data[: self._room]))
        else:
            self._read(self._framer.feed(data) if self._framer else self._open(data))

    def resume(self) -> None:
        """Read on in the `backlog`. Nothing is fed until that is gone."""
        events, self.backlog = self.backlog, None
        self._read(events or iter(()))

    def close(self, is_clean: bool = True) -> None:
        """No more bytes will come: the body has ended or, if not `is_clean`, it was cut or given up on."""
        if not self.answer.is_ended:
            self._read(self._last_events(is_clean))

    def flush(self) -> None:
        """Let go of what a stage held back in case more came."""
        try:
            held = self._reader.flush()
            for stage in self._filters:
                held = [*stage.apply(held), *stage.flush()]
            self.answer.feed_held(held)
        except WRONG_SHAPE as error:
            raise malformed(NOT_ITS_SHAPE) from error

    def take(self) -> list[Delta]:
        """The deltas that are ready for a writer."""
        ready, self.answer.ready = self.answer.ready, []
        return ready

    def _open(self, data: bytes) -> Iterator[Event]:
        data = self._opening + data
        if (opening := visible_start(data)) is None:
            self._opening = data[: len(BOM_UTF8) + 1]  # More blank lines say no more than one does.
            return iter(())
        return self._choose_framer(opening).feed(opening)

    # `_read` stops at the event that ends the answer, so the last lines of these two run only if none does.

    def _last_events(self, is_clean: bool) -> Iterator[Event]:
        framer = self._framer or self._choose_framer(b"")
        yield from framer.close()
        self.flush()
        self.answer.close(is_clean and not framer.is_mid_event, self._reader.has_terminator)

    def _last_events_in_room(self, data: bytes) -> Iterator[Event]:
        yield from self._framer.feed(data) if self._framer else self._open(data)
        limit = self._settings.max_response_bytes
        raise upstream_error("upstream_response_too_large", f"the reply is larger than {limit} bytes")

    def _choose_framer(self, opening: bytes) -> Framer:
        limit = self._settings.max_event_bytes
        self._framer = choose_framer(opening, self._status, self._framing, self.repairs, limit)
        return self._framer

    def _read(self, events: Iterator[Event]) -> None:
        answer, reader, count = self.answer, self._reader, 0
        deltas: Iterable[RawDelta]
        for event in events:
            if self.on_event:
                self.on_event(event)
            if len(event.data) > SHALLOW_BYTES and is_too_deep(event):
                raise too_deep()
            if event.name == "error":
                raise vendor_error(event.json or event.data.decode(errors="replace"))
            if event.has_surrogates:
                add_mender(self._filters, self.repairs)
            try:
                if event.json is None:
                    deltas = reader.read_text(event.data, event.name)
                else:
                    deltas = reader.read(event.json, event.name)
                for stage in self._filters:
                    deltas = stage.apply(deltas)
                answer.feed(deltas)
            except WRONG_SHAPE as error:
                raise malformed(NOT_ITS_SHAPE) from error
            self.last_event = event
            if answer.is_ended:
                return
            if (count := count + 1) == self.events_per_turn:
                self.backlog = events
                return
