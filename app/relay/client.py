"""The response to one client: a whole body, or a stream with something said in every long silence."""

import asyncio
import math
from collections.abc import Callable
from time import monotonic

from starlette.types import Message, Send

from adapters.errors import GatewayError
from adapters.json_values import encode
from app.apis.base import Writer
from app.settings.stream import StreamSettings

# The server's ASGI extension: it sends a piece of an open stream if that needs no wait, and says if it did.
SEND_NOW = "ssegate.send_now"
SendNow = Callable[[bytes], bool]

KEEPALIVE = b": keepalive\n\n"
NO_BUFFERING = [(b"cache-control", b"no-cache"), (b"x-accel-buffering", b"no")]
EVENT_STREAM = [(b"content-type", b"text/event-stream; charset=utf-8")]


class Client:
    def __init__(self, send: Send, request_id: str, send_now: SendNow | None = None) -> None:
        self.headers: dict[str, str] = {}  # They go out with the first bytes.
        self.status: int | None = None  # Set once they have.
        self.is_done = False
        self.unsent = b""  # While a write waits for the client, so that an interruption loses nothing.
        self._send = send
        self._send_now = send_now
        self._request_id = request_id
        self._filler: asyncio.Task[None] | None = None
        self.last_frame = self._last_filler = monotonic()

    async def respond(self, body: bytes, status: int = 200, content_type: str = "application/json") -> None:
        """The whole response."""
        described = [(b"content-type", content_type.encode()), (b"content-length", b"%d" % len(body))]
        await self._send(self._start(status, described))
        self.status = status
        await self._send({"type": "http.response.body", "body": body})
        self.is_done = True

    async def refuse(self, error: GatewayError) -> None:
        self.headers |= error.headers
        await self.respond(encode({"error": error.fields()}), error.status)

    async def write(self, frames: bytes, is_last: bool = False) -> None:
        """Waits while the client is behind, which is what slows the upstream."""
        self.unsent += frames
        if self._filler:
            await asyncio.shield(self._filler)
        if self.status is None:
            await self._open_stream()
        await self._send({"type": "http.response.body", "body": self.unsent, "more_body": not is_last})
        self.unsent, self.is_done, self.last_frame = b"", is_last, monotonic()

    def write_now(self, frames: bytes) -> bool:
        """If that would mean to wait, the frames are left in `unsent` for the next `write`."""
        if self._send_now and self.status and not (self.unsent or self._filler) and self._send_now(frames):
            self.last_frame = monotonic()
            return True
        self.unsent += frames
        return False

    @property
    def is_streaming(self) -> bool:
        """Whether it is too late for an HTTP status."""
        return bool(self.status or self._filler or self.unsent)

    def fill_silence(self, now: float, settings: StreamSettings, writer: Writer) -> float:
        """Send the heartbeat or keepalive that is due, if one is. Returns when to ask again."""
        heartbeat, keepalive = (
            settings.heartbeat_interval or math.inf,
            settings.keepalive_interval or math.inf,
        )
        if self.unsent or self._filler:
            return now + min(heartbeat, keepalive)
        if now >= self.last_frame + heartbeat:
            self.last_frame = now
            self._filler = asyncio.create_task(self._fill(writer.heartbeat()))
        elif now >= max(self.last_frame, self._last_filler) + keepalive:
            self._last_filler = now
            self._filler = asyncio.create_task(self._fill(KEEPALIVE))
        return min(self.last_frame + heartbeat, max(self.last_frame, self._last_filler) + keepalive)

    async def _fill(self, frames: bytes) -> None:
        try:
            if self.status is None:
                await self._open_stream()
            await self._send({"type": "http.response.body", "body": frames, "more_body": True})
        finally:
            self._filler = None

    async def _open_stream(self) -> None:
        await self._send(self._start(200, EVENT_STREAM))
        self.status = 200

    def _start(self, status: int, described: list[tuple[bytes, bytes]]) -> Message:
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        headers += [*described, *NO_BUFFERING, (b"x-request-id", self._request_id.encode())]
        return {"type": "http.response.start", "status": status, "headers": headers}
