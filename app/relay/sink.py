"""The response to one client: its buffer, its keepalives, and the client's leaving."""

import asyncio
from collections.abc import Callable
from math import inf

from starlette.types import Message, Receive, Send

from adapters.errors import GatewayError
from app.apis.base import Dialect
from app.errors import client_left
from app.relay.clock import CLOCK, Clock, Timer
from app.settings.stream import StreamSettings

# The server's ASGI extension: it sends a piece of an open stream if that needs no wait, and says if it did.
SEND_NOW = "ssegate.send_now"
SendNow = Callable[[bytes], bool]

NO_BUFFERING = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]
EVENT_STREAM = [(b"content-type", b"text/event-stream; charset=utf-8")]


class Sink:
    def __init__(
        self, receive: Receive, send: Send, send_now: SendNow | None, dialect: Dialect, clock: Clock = CLOCK
    ) -> None:
        self.headers: dict[str, str] = {}  # They go out with the first bytes.
        self.status: int | None = None  # Set once they have.
        self._receive = receive
        self._send = send
        self._send_now = send_now
        self._dialect = dialect
        self._clock = clock
        self._keepalive = b": keepalive\n\n"
        self._buffer = b""
        self._is_done = False
        self._last_frame = self._last_keepalive = clock.now()
        self._timer: Timer | None = None
        self._flusher: asyncio.Task[None] | None = None  # It sends a keepalive, which no one else waits for.

    async def interruption(self) -> GatewayError | None:
        """Returns when the response is over or, sooner, with the reason why it is no longer wanted."""
        while (await self._receive())["type"] != "http.disconnect":
            pass  # It is a body that the route has no use for, such as a GET's empty one.
        return None if self._is_done else client_left()

    def commit(self) -> None:
        """Model output follows. A sink that stores the answer keeps it from here on."""

    # A whole response.

    async def respond(self, body: bytes, status: int = 200, content_type: str = "application/json") -> None:
        self._stop_keepalives()
        described = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(body))]
        await self._send(self._start(status, described))
        self.status = status
        await self._send({"type": "http.response.body", "body": body})
        self._is_done = True

    async def refuse(self, error: GatewayError) -> None:
        self.headers |= error.headers
        status, body = self._dialect.error(error)
        await self.respond(body, status)

    # A stream.

    @property
    def is_streaming(self) -> bool:
        """Whether it is too late for an HTTP status."""
        return bool(self.status or self._buffer)

    def write(self, frames: bytes) -> bool:
        """Returns False if the frames had to be buffered. The caller then awaits `drain`: backpressure."""
        if self.status and not self._buffer and self._send_now and self._send_now(frames):
            self._last_frame = self._clock.now()
            return True
        self._buffer += frames
        return False

    def buffer(self, frames: bytes) -> None:
        self._buffer += frames

    async def drain(self, is_last: bool = False) -> None:
        if self._flusher:
            await asyncio.shield(self._flusher)
        await self._flush(is_last)
        self._last_frame = self._clock.now()

    async def end(self, frames: bytes) -> None:
        self._stop_keepalives()
        self._buffer += frames
        await self.drain(is_last=True)
        self._is_done = True

    def keep_alive(self, settings: StreamSettings, heartbeat: Callable[[], bytes]) -> None:
        """From now on, fill each silence with a comment or, after a longer one, with a `heartbeat` frame."""
        self._stop_keepalives()
        heartbeat_after, comment_after = (
            settings.heartbeat_interval or inf,
            settings.keepalive_interval or inf,
        )
        now = self._clock.now()
        if self._buffer:  # The client is behind, so it has no silence.
            self._last_keepalive = now
        elif now >= self._last_frame + heartbeat_after:
            self._last_frame = now
            self._fill(heartbeat())
        elif now >= max(self._last_frame, self._last_keepalive) + comment_after:
            self._last_keepalive = now
            self._fill(self._keepalive)
        last_frame = now if self._last_frame + heartbeat_after <= now else self._last_frame
        due = min(last_frame + heartbeat_after, max(last_frame, self._last_keepalive) + comment_after)
        if due < inf:
            self._timer = self._clock.call_at(due, lambda: self.keep_alive(settings, heartbeat))

    def _stop_keepalives(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _fill(self, frames: bytes) -> None:
        async def flush() -> None:
            try:
                await self._flush()
            finally:
                self._flusher = None

        self._buffer += frames
        self._flusher = asyncio.create_task(flush())

    async def _flush(self, is_last: bool = False) -> None:
        """The buffer is cleared only after the send, so that a cancelled wait loses nothing."""
        if self.status is None:
            await self._send(self._start(200, EVENT_STREAM))
            self.status = 200
        frames = self._buffer
        await self._send({"type": "http.response.body", "body": frames, "more_body": not is_last})
        self._buffer = self._buffer[len(frames) :]

    def _start(self, status: int, described: list[tuple[bytes, bytes]]) -> Message:
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        return {
            "type": "http.response.start",
            "status": status,
            "headers": headers + described + NO_BUFFERING,
        }
