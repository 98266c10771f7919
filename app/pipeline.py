"""Framing, the adapter, the stream stages and the normalizer in a row, for one reply.

It does no I/O, so offline tools run it too.
"""

from codecs import BOM_UTF8
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from adapters.billing import Bill, bill_for_tokens
from adapters.deltas import Delta, End, RawDelta, Text, is_output
from adapters.errors import WRONG_SHAPE, GatewayError, malformed, too_large, truncated
from adapters.replies.vendor_errors import vendor_error
from app.framing.detect import choose_framer, visible_start
from app.framing.events import SHALLOW_BYTES, Event, Framer, is_too_deep, too_deep
from app.normalizer import Normalizer
from app.normalizer.calls import CallIds
from app.normalizer.pieces import PIECE, in_pieces
from app.normalizer.rules import CallRules
from app.repairs import Repairs
from app.stages import add_surrogate_joiner, ordered_stages, raw_stages
from app.stages.base import Context
from app.stages.stop_sequences import STOPPED
from app.tools.offered import NO_TOOLS

NOT_ITS_SHAPE = "an event does not have the shape that its protocol gives it"


class Pipeline:
    """Reading may raise an `UpstreamError`. After `break_off`, `take` then gives all that came before it."""

    def __init__(self, context: Context, status: int = 200) -> None:
        adapter, settings, endpoint = context.adapter, context.settings, context.adapter.endpoint
        self.adapter, self.choices = adapter, context.choices
        self.repairs = Repairs(settings.strict)
        translating = adapter.reader()
        self._reader = translating.for_client(context.api)
        call_ids = CallIds(context.seed, endpoint.issuer, endpoint.max_state_bytes)
        is_native = self._reader is not translating
        rules, secrets = _call_rules(context), context.secrets and context.secrets.certain
        self.normalizer = Normalizer(self.repairs, call_ids, rules, context.choices, is_native, secrets)
        self.is_ended = False  # The answer is whole.
        self.broke_inside_held_text = False  # A stage could not yet tell what the last text was the start of.
        self.last_event: Event | None = None
        self.on_event: Callable[[Event], None] | None = None  # Called before the adapter reads it.
        # If set, a call reads no more events than this and leaves the rest for `resume`.
        self.events_per_turn: int | None = None
        self.backlog: Iterator[Event] | None = None
        self._settings = settings
        self._status = status
        self._applies_stops = bool(context.stops)
        self._framer: Framer | None = None
        self._raw_stages = raw_stages(context, self.repairs)
        self._ordered_stages = ordered_stages(context, self.repairs)
        self._staged: list[Delta] = []  # What has come out of the ordered stages.
        self._has_staged_output = False
        self._pieces: deque[Iterable[RawDelta]] | None = None  # Of a huge event. They precede `backlog`.
        self._opening = b""
        self._room = settings.max_response_bytes

    @property
    def has_output(self) -> bool:
        """Whether model output has come out of the last stage."""
        if self._ordered_stages:
            return self._has_staged_output or self.normalizer.has_run_tools
        return self.normalizer.has_output

    @property
    def ready(self) -> list[Delta]:
        """The deltas that are ready for a writer."""
        return self._staged if self._ordered_stages else self.normalizer.ready

    def bill(self) -> Bill | None:
        """What the vendor bills for all that was read, however the reply ended."""
        try:
            bill = self._reader.bill()
        except WRONG_SHAPE:
            bill = bill_for_tokens(self.normalizer.usage)
            bill.has_unpriced = True
        if self._applies_stops and self.normalizer.finish_word == STOPPED:
            bill = bill or bill_for_tokens(self.normalizer.usage)
            bill.is_partial = True
        return bill

    def take(self) -> list[Delta]:
        """Returns `ready`, and empties it."""
        if self._ordered_stages:
            ready, self._staged = self._staged, []
        else:
            ready, self.normalizer.ready = self.normalizer.ready, []
        return ready

    def feed(self, data: bytes) -> None:
        if self.is_ended:
            return
        self._room -= len(data)
        if self._room < 0:
            self._read(self._last_events_in_room(data[: self._room]))
        else:
            self._read(self._framer.feed(data) if self._framer else self._open(data))

    def resume(self) -> None:
        """Read on in the `backlog`. Nothing is fed until that is gone."""
        while self._pieces and not self.is_ended:
            self._normalize(self._pieces.popleft())
            if self.events_per_turn:
                return
        events, self.backlog = self.backlog, None
        if events and not self.is_ended:
            self._read(events)

    def close(self, is_clean: bool = True) -> None:
        """No more bytes will come: the body has ended or, if not `is_clean`, it was cut or given up on."""
        if not self.is_ended:
            self._read(self._last_events(is_clean))

    def break_off(self) -> None:
        """The reply has failed, so every stage lets go of what it held back. The first error stands."""
        with suppress(GatewayError):
            while self._pieces:
                self._normalize(self._pieces.popleft())
            self._flush_raw_stages()
        for at, stage in enumerate(self._ordered_stages):
            with suppress(GatewayError):
                self._stage_ordered()
                self._stage_from(at + 1, stage.flush())

    def _flush_raw_stages(self) -> None:
        try:
            held = self._reader.flush()
            for stage in self._raw_stages:
                held = [*stage.apply(held), *stage.flush()]
            self.broke_inside_held_text |= any(type(each) is Text and each.text.strip() for each in held)
            self.normalizer.feed(held)
        except WRONG_SHAPE as error:
            raise malformed(NOT_ITS_SHAPE) from error

    def _stage_ordered(self) -> None:
        deltas, self.normalizer.ready = self.normalizer.ready, []
        self._stage_from(0, deltas)

    def _stage_from(self, first: int, deltas: Iterable[Delta]) -> None:
        for stage in self._ordered_stages[first:] if first else self._ordered_stages:
            deltas = stage.apply(deltas)
        if self._has_staged_output:
            self._staged += deltas
            return
        for delta in deltas:
            self._staged.append(delta)
            self._has_staged_output |= is_output(delta)

    def _open(self, data: bytes) -> Iterator[Event]:
        data = self._opening + data
        if (opening := visible_start(data)) is None:
            # Only blanks so far, so the first few bytes are all that need be kept.
            self._opening = data[: len(BOM_UTF8) + 1]
            return iter(())
        return self._choose_framer(opening).feed(opening)

    # In `_last_events` and `_last_events_in_room`, the code after `yield from` runs only if no event ended
    # the answer, since `_read` stops taking events at the one that does.

    def _last_events(self, is_clean: bool) -> Iterator[Event]:
        framer = self._framer or self._choose_framer(b"")
        yield from framer.close()
        is_clean = is_clean and not framer.is_mid_event
        if not self.normalizer.is_whole_without_terminator(is_clean, self._reader.has_terminator):
            raise truncated(f"the stream {'ended' if is_clean else 'was cut'} before the answer was finished")
        self._normalize(self._ending())

    def _ending(self) -> Iterator[RawDelta]:
        deltas: Iterable[RawDelta] = [*self._reader.flush(), End()]
        for stage in self._raw_stages:
            deltas = stage.apply(deltas)
        yield from deltas

    def _normalize(self, deltas: Iterable[RawDelta]) -> None:
        try:
            self.normalizer.feed(deltas)
        except WRONG_SHAPE as error:
            raise malformed(NOT_ITS_SHAPE) from error
        if self._ordered_stages:
            self._stage_ordered()
        self.is_ended = self.normalizer.is_ended

    def _last_events_in_room(self, data: bytes) -> Iterator[Event]:
        yield from self._framer.feed(data) if self._framer else self._open(data)
        raise too_large(self._settings.max_response_bytes)

    def _choose_framer(self, opening: bytes) -> Framer:
        limit = self._settings.max_event_bytes
        self._framer = choose_framer(opening, self._status, self.adapter.framing, self.repairs, limit)
        return self._framer

    def _read(self, events: Iterator[Event]) -> None:
        normalizer, reader, count = self.normalizer, self._reader, 0
        deltas: Iterable[RawDelta]
        for event in events:
            if self.on_event:
                self.on_event(event)
            if (size := len(event.data)) > SHALLOW_BYTES and is_too_deep(event):
                raise too_deep()
            if event.name == "error":
                raise vendor_error(event.json or event.data.decode(errors="replace"))
            if event.has_surrogates:
                add_surrogate_joiner(self._raw_stages, self.repairs)
            try:
                if event.json is None:
                    deltas = reader.read_text(event.data, event.name)
                else:
                    deltas = reader.read(event.json, event.name)
                if self._raw_stages:
                    for stage in self._raw_stages:
                        deltas = stage.apply(deltas)
                if size > PIECE and self.events_per_turn:
                    self.backlog, self._pieces = events, in_pieces(deltas)
                    deltas = self._pieces.popleft()
                normalizer.feed(deltas)
            except WRONG_SHAPE as error:
                raise malformed(NOT_ITS_SHAPE) from error
            if self._ordered_stages:
                self._stage_ordered()
            self.last_event = event
            if normalizer.is_ended:
                self.is_ended = True
                return
            if (count := count + 1) == self.events_per_turn or self.backlog:
                self.backlog = events
                return


def _call_rules(context: Context) -> CallRules:
    request, holds_calls = context.request, context.settings.hold != "nothing"
    if not (request and request.tools):
        return CallRules(holds_calls=holds_calls)
    is_open_model = context.adapter.endpoint.is_open_model
    return CallRules(
        context.tools if is_open_model or holds_calls else NO_TOOLS,
        repairs_names=is_open_model,
        holds_calls=holds_calls,
        token_limit=request.params.get("max_completion_tokens") or request.params.get("max_tokens") or 0,
    )
