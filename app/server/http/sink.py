"""The response to a client that is connected, sent through ASGI."""

import asyncio
from collections.abc import Callable

from starlette.types import Message, Receive, Send

from adapters.errors import GatewayError
from app.apis.base import Dialect
from app.errors import client_left
from app.relay.sink import Sink
from app.server.http.line import Line

NO_BUFFERING = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]


class AsgiSink(Sink):
    def __init__(self, receive: Receive, send: Send, line: Line, dialect: Dialect) -> None:
        super().__init__(dialect)
        self._receive = receive
        self._send = send
        self._line = line
        self._buffer = b""
        self._sending = asyncio.Lock()
        self._is_done = False

    async def interruption(self) -> GatewayError | None:
        while (await self._receive())["type"] != "http.disconnect":
            pass  # It is a body that the route has no use for, such as a GET's empty one.
        return None if self._is_done else client_left()

    def watch(self, on_stop: Callable[[GatewayError], None]) -> Callable[[], object]:
        # A hang-up shows only after the rest of the body has been read, and reading that needs a task.
        if not self._line.has_whole_request:
            return super().watch(on_stop)
        self._line.watch(on_stop)
        return self._line.stop_watching

    async def respond(self, body: bytes, status: int = 200, content_type: str = "application/json") -> None:
        await self._send(self._start(status, content_type, (b"content-length", b"%d" % len(body))))
        self.status = status
        await self._send({"type": "http.response.body", "body": body})
        self._is_done = True

    def write(self, frames: bytes) -> bool:
        if self.status and not self._buffer and self._line.send_now(frames):
            return True
        self.is_streaming = True
        self._buffer += frames
        return False

    @property
    def is_behind(self) -> bool:
        return bool(self._buffer)

    async def drain(self) -> None:
        self.is_streaming = True
        async with self._sending:
            while self._buffer or self.status is None:
                await self._send_buffer(more_body=True)

    async def end(self, frames: bytes) -> None:
        self.is_streaming = True
        async with self._sending:
            self._buffer += frames
            await self._send_buffer(more_body=False)
        self._is_done = True

    async def break_off_if_unended(self) -> None:
        """Breaks the connection if the response was never ended, so that it cannot look whole.

        Under another ASGI server there is no `reset`, and the server closes the connection itself.
        """
        if not self._is_done and self.status and self._line.reset:
            self._line.reset()
            await self.interruption()  # Until uvicorn has noticed, it would log a response that never ended.

    async def _send_buffer(self, more_body: bool) -> None:
        if self.status is None:
            await self._send(self._start(200, self.stream_type))
            self.status = 200
        frames = self._buffer
        await self._send({"type": "http.response.body", "body": frames, "more_body": more_body})
        # The frames stay in the buffer until now, since the send may be cancelled. Any that were written
        # during the send stay for the next one.
        self._buffer = self._buffer[len(frames) :]

    def _start(self, status: int, content_type: str, *more: tuple[bytes, bytes]) -> Message:
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        headers += [(b"content-type", content_type.encode()), *more, *NO_BUFFERING]
        return {"type": "http.response.start", "status": status, "headers": headers}
