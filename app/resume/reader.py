"""Sends an answer to one client."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adapters.errors import GatewayError
from app.errors import shutting_down
from app.relay.cancel_scope import CancelScope
from app.relay.sink import Sink
from app.resume import errors
from app.resume.cursor import Cursor
from app.resume.endings import error_frames
from app.resume.frames import END, Splitter, response_in


@asynccontextmanager
async def while_connected(sink: Sink) -> AsyncIterator[None]:
    """The client's leaving, or the gateway's shutdown, ends the block with a `GatewayError`."""
    scope = CancelScope()
    stop_watching = sink.watch(scope.cancel)
    try:
        with scope:
            yield
    except asyncio.CancelledError:
        raise shutting_down() from None
    finally:
        stop_watching()
        scope.close()


class Reader:
    """If sending raises an error after the stream has begun, the client has been sent that error."""

    def __init__(self, cursor: Cursor, sink: Sink, splitter: Splitter) -> None:
        self._cursor = cursor
        self._sink = sink
        self._splitter = splitter
        self._last_events = b""

    async def send_as_asked(self) -> None:
        """Answers a POST. Without `stream`, a background request gets only the response's first state."""
        await self.send(only_the_start=not self._cursor.head.wants_stream)

    async def send(self, only_the_start: bool = False) -> None:
        cursor, sink = self._cursor, self._sink
        try:
            async with while_connected(sink):
                piece = await self._begin()
                if not cursor.head.is_stream:
                    finish = sink.respond(await self._rest(piece), cursor.head.status)
                elif only_the_start:
                    finish = sink.respond(response_in(await cursor.read_event(piece)))
                else:
                    finish = sink.end(await self._stream(piece))
        except GatewayError as error:
            if sink.is_streaming:  # These frames have no id, since they are no part of the answer.
                before = self._last_events or self._splitter.last_skipped
                await sink.end(error_frames(cursor.answer_id, cursor.secret, cursor.head, error, before))
            raise
        await finish

    async def _begin(self) -> bytes:
        """Waits for the response's first bytes, and takes over its headers."""
        cursor, piece = self._cursor, b""
        while not (piece or cursor.has_ended):
            piece = await cursor.read()
        if self._splitter.first_line and not (cursor.head.is_stream and cursor.head.wants_stream):
            raise errors.not_found()  # `Last-Event-ID` names an event, and none was sent.
        self._sink.headers = cursor.head.headers | self._sink.headers
        return piece

    async def _rest(self, begun: bytes) -> bytes:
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
                if splitter.first_line:
                    raise errors.not_found()
                return frames
            if frames:
                self._write(frames)
            if not splitter.skip:
                await sink.drain()
            piece = await cursor.read(self._write if splitter.is_idle else None)

    def _write(self, frames: bytes) -> bool:
        if END in frames:  # A keepalive has none.
            self._last_events = frames
        return self._sink.write(frames)
