"""The sink of a resumable answer. To the relay it is a client that never leaves."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from adapters.errors import GatewayError
from app.apis.base import Dialect
from app.relay.sink import Sink
from app.resume.frames import KEEPALIVE
from app.resume.saver import Saver
from app.resume.transcript import Transcript
from app.settings.stream import StreamSettings


class StoringSink(Sink):
    def __init__(self, transcript: Transcript, saver: Saver, dialect: Dialect) -> None:
        super().__init__(_no_connection, _no_connection, None, dialect)
        self._keepalive = KEEPALIVE  # It is stored too, so readers need no timers of their own.
        self._transcript = transcript
        self._saver = saver

    async def interruption(self) -> GatewayError | None:
        await self._transcript.is_over.wait()
        return self._transcript.stop_reason

    def commit(self) -> None:
        self._transcript.has_output = True

    async def respond(self, body: bytes, status: int = 200, content_type: str = "application/json") -> None:
        self._begin(status, is_stream=False)
        await self._finish(body)

    def write(self, frames: bytes) -> bool:
        self._last_frame = self._clock.now()
        self._fill(frames)
        return self._transcript.has_room

    async def drain(self, is_last: bool = False) -> None:
        await self._transcript.wait_for_room()

    async def end(self, frames: bytes) -> None:
        if not self.status:
            self._begin(200, is_stream=True)
        await self._finish(self._buffer + frames)

    def keep_alive(self, settings: StreamSettings, heartbeat: Callable[[], bytes]) -> None:
        super().keep_alive(settings, heartbeat)
        if self._transcript.head.is_background and not self.is_streaming:
            # Its client is waiting for the id. One turn later, a request that cannot be sent has had its 400.
            asyncio.get_running_loop().call_soon(self._announce, heartbeat)

    def _announce(self, heartbeat: Callable[[], bytes]) -> None:
        if not self.is_streaming:
            self._fill(heartbeat())
            self._saver.hurry(self._transcript)  # Its client may ask any replica for it next.

    def _fill(self, frames: bytes) -> None:
        if not self.status:
            self._begin(200, is_stream=True)
        self._transcript.write(frames)

    def _begin(self, status: int, is_stream: bool) -> None:
        self.status = status
        self._transcript.begin(status, dict(self.headers), is_stream)

    async def _finish(self, last: bytes) -> None:
        self._stop_keepalives()
        self._transcript.write_last(last)
        try:
            # The store hears of the end first. Else a retry that follows a failure could find its key taken.
            await self._saver.save_end(self._transcript)
        finally:
            self._transcript.end()


def _no_connection(*_: object) -> NoReturn:
    raise AssertionError("only readers have connections")
