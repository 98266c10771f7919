"""The sink that stands in for a client in the doctor's commands."""

import asyncio

from adapters.errors import GatewayError
from app.apis.base import Dialect
from app.capture.format import Head
from app.errors import client_left
from app.relay.sink import Sink
from app.upstream.playback import Read


class Recorder(Sink):
    """It notes what it is sent, and when, in the form of a capture."""

    def __init__(self, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.now = 0.0  # Whoever plays a capture sets it.
        self.head = Head(status=200)
        self.reads: list[Read] = []
        self._is_over = asyncio.Event()
        self._has_left = False

    def leave(self) -> None:
        self._has_left = True
        self._is_over.set()

    async def interruption(self) -> GatewayError | None:
        await self._is_over.wait()
        return client_left() if self._has_left else None

    async def respond(self, body: bytes, status: int = 200, content_type: str = "application/json") -> None:
        self._note(body, status, content_type)
        self._is_over.set()

    def write(self, frames: bytes) -> bool:
        self.is_streaming = True
        self._note(frames, 200, self.stream_type)
        return True

    @property
    def is_behind(self) -> bool:
        return False

    async def drain(self) -> None:
        pass

    async def end(self, frames: bytes) -> None:
        self.write(frames)
        self._is_over.set()

    def _note(self, data: bytes, status: int, content_type: str) -> None:
        if not self.status:
            self.status = status
            self.head = Head(status=status, headers={"content-type": content_type}, at=self.now)
        if data:
            self.reads.append((self.now, data))
