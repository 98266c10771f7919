"""Sends an answer to one client."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from adapters.errors import GatewayError
from app.errors import shutting_down
from app.relay.cancel_scope import CancelScope
from app.relay.sink import Sink
from app.resume import errors
from app.resume.cursor import Cursor
from app.resume.frames import KEEPALIVE, Splitter

# The frames that end a stream with this error, in the client's API. It also gets the events just before.
Failure = Callable[[GatewayError, bytes], bytes]


@asynccontextmanager
async def while_connected(sink: Sink) -> AsyncIterator[None]:
    """The client's leaving, or the gateway's shutdown, ends the block with a `GatewayError`."""
    scope = CancelScope()

    async def watch() -> None:
        if error := await sink.interruption():
            scope.cancel(error)

    watcher = asyncio.create_task(watch())
    try:
        with scope:
            yield
    except asyncio.CancelledError:
        raise shutting_down() from None
    finally:
        watcher.cancel()


class Reader:
    def __init__(self, cursor: Cursor, sink: Sink, failure: Failure, splitter: Splitter | None = None) -> None:
        self._cursor = cursor
        self._sink = sink
        self._failure = failure
        self._splitter = splitter or Splitter()
        self._last_events = b""

    async def send(self) -> None:
        """The answer as it was first sent. If it raises, a stream that had begun has had the error."""
        cursor, sink = self._cursor, self._sink
        try:
            async with while_connected(sink):
                piece = await self.begin()
                last = await (self._stream(piece) if cursor.head.is_stream else self.rest(piece))
        except GatewayError as error:
            if sink.is_streaming:  # These frames have no id, since they are no part of the answer.
                await sink.end(self._failure(error, self._last_events or self._splitter.last_skipped))
            raise
        await (sink.end(last) if cursor.head.is_stream else sink.respond(last, cursor.head.status))

    async def begin(self) -> bytes:
        """Waits for the response's first bytes, and takes over its headers."""
        cursor, piece = self._cursor, b""
        while not (piece or cursor.has_ended):
            piece = await cursor.read()
        if cursor.offset > len(piece) and not (piece and cursor.head.is_stream):
            raise errors.not_found()  # The id named a place where no event begins.
        self._sink.headers = cursor.head.headers | self._sink.headers
        return piece

    async def rest(self, begun: bytes) -> bytes:
        """The whole body."""
        pieces = [begun]
        while not self._cursor.has_ended:
            pieces.append(await self._cursor.read())
        return b"".join(pieces)

    async def _stream(self, piece: bytes) -> bytes:
        """Returns the last frames, which leave with the response's end."""
        cursor, splitter, sink = self._cursor, self._splitter, self._sink
        while True:
            frames = splitter.feed(piece)
            if cursor.has_ended:
                return frames
            if frames:
                self._write(frames)
            if not splitter.skip:
                await sink.drain()
            piece = await cursor.read(self._write if splitter.is_idle else None)

    def _write(self, frames: bytes) -> bool:
        if frames != KEEPALIVE:
            self._last_events = frames
        return self._sink.write(frames)
