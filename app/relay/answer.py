"""The answer that the client gets: its writer, and whether any of it has been sent."""

from collections.abc import Callable
from typing import Protocol

from adapters.deltas import Delta
from adapters.errors import GatewayError
from app.apis.base import Writer
from app.relay.sink import Sink
from app.settings.stream import StreamSettings


class Outlet(Protocol):
    """Where an attempt puts its deltas: the `Answer`, or something that stands before it."""

    def put(self, deltas: list[Delta]) -> bool: ...

    def put_last(self, deltas: list[Delta]) -> None: ...

    async def drain(self) -> None: ...


class Answer:
    def __init__(
        self, writer: Writer, sink: Sink, is_streamed: bool, on_commit: Callable[[], None] = lambda: None
    ) -> None:
        self.is_committed = False  # Output has been sent, so no other generation may take its place.
        self._writer = writer
        self._sink = sink
        self._is_streamed = is_streamed
        self._on_commit = on_commit
        self._held: list[Delta] = []  # For a client without `stream`.
        self._body = b""

    def keep_alive(self, settings: StreamSettings) -> None:
        if self._is_streamed:
            self._sink.keep_alive(settings, self._writer.heartbeat)

    def put(self, deltas: list[Delta]) -> bool:
        """Returns False if the client is behind. The caller then awaits `drain`."""
        if not self._is_streamed:
            self._held += deltas
            return True
        if not self.is_committed:
            self.is_committed = True
            self._sink.commit()
            self._on_commit()
        frames = self._writer.write(deltas)
        return not frames or self._sink.write(frames)

    def put_last(self, deltas: list[Delta]) -> None:
        """They leave with the response's end, so a client that hangs up on seeing them has not left early."""
        self.is_committed = True
        self._sink.commit()
        if self._is_streamed:
            self._sink.buffer(self._writer.write(deltas))
        else:
            self._body, self._held = self._writer.whole(self._held + deltas), []

    def discard(self) -> None:
        """Forget what an attempt gave, while none of it has been sent."""
        assert not self.is_committed
        self._held = []

    async def drain(self) -> None:
        await self._sink.drain()

    async def finish(self) -> None:
        await (self._sink.end(b"") if self._is_streamed else self._sink.respond(self._body))

    async def fail(self, error: GatewayError) -> None:
        if self._sink.is_streaming:
            await self._sink.end(self._writer.fail(error))
        else:
            await self._sink.refuse(error)
