"""Wraps a sink, and fills each silence towards the client so that nothing between the two times out."""

import asyncio
from collections.abc import Callable
from math import inf

from app.relay.clock import CLOCK, Timer
from app.relay.sink import Sink
from app.settings.stream import StreamSettings


class KeepAlive:
    def __init__(self, sink: Sink, keepalive: bytes, heartbeat: Callable[[], bytes] | None = None) -> None:
        """A client skips a `keepalive`. Some time out on those alone, so a `heartbeat` is an empty frame."""
        self._sink = sink
        self._keepalive = keepalive
        self._heartbeat = heartbeat
        self._keepalive_after = self._heartbeat_after = inf
        self._last_frame = self._last_keepalive = CLOCK.now()
        self._begins_early = False
        self._timer: Timer | None = None
        self._flusher: asyncio.Task[None] | None = None

    def start(self, settings: StreamSettings) -> None:
        """It may be called again, with another upstream's intervals."""
        self._keepalive_after = settings.keepalive_interval or inf
        self._heartbeat_after = (self._heartbeat and settings.heartbeat_interval) or inf
        self._check()

    def begin_early(self) -> None:
        """Begins the stream with a heartbeat, unless the request fails at once."""
        self._begins_early = True
        self._check_at(CLOCK.now())

    def write(self, frames: bytes) -> bool:
        """As `Sink.write`."""
        self._last_frame = CLOCK.now()
        return self._sink.write(frames)

    async def drain(self) -> None:
        await self._sink.drain()
        self._last_frame = CLOCK.now()

    def stop(self) -> None:
        """Bytes that are still waiting are sent by the call that ends the response."""
        self._check_at(inf)
        if self._flusher:
            self._flusher.cancel()

    def _check(self) -> None:
        sink, now = self._sink, CLOCK.now()
        is_awaited = self._begins_early and not sink.is_streaming
        if sink.is_behind:  # Bytes are on their way to the client, so it has no silence.
            self._last_frame = now
        elif self._heartbeat and (is_awaited or now >= self._last_frame + self._heartbeat_after):
            self.write(self._heartbeat())
        elif now >= max(self._last_frame, self._last_keepalive) + self._keepalive_after:
            self._last_keepalive = now
            sink.write(self._keepalive)
        if sink.is_behind and (not self._flusher or self._flusher.done()):
            self._flusher = asyncio.create_task(sink.drain())  # There may be no running attempt to send them.
        last_bytes = max(self._last_frame, self._last_keepalive)
        self._check_at(min(self._last_frame + self._heartbeat_after, last_bytes + self._keepalive_after))

    def _check_at(self, when: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = CLOCK.call_at(when, self._check) if when < inf else None
