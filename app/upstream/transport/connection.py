"""One connection to an upstream, which carries one request at a time."""

import asyncio
import ssl
from collections.abc import Callable
from functools import partial
from typing import cast

from app.upstream.transport.response import Ending, Response

# A TLS buffer keeps its greatest size for as long as the connection lives.
WRITE_STEP = 64 * 1024


class Connection(asyncio.Protocol):
    _tcp: asyncio.Transport  # The one to pause: a paused TLS layer drops what it holds when the peer closes.
    _socket: asyncio.Transport  # The same, or TLS on top of it.

    def __init__(self) -> None:
        self._response: Response | None = None
        self.is_open = True
        self._has_unsent = False

    async def start_tls(self, context: ssl.SSLContext, host: str) -> None:
        """What came before it, a proxy's consent, is over."""
        if self._response:
            self._response.close()
        if not self.is_open:
            raise ConnectionResetError
        secure = await asyncio.get_running_loop().start_tls(self._socket, self, context, server_hostname=host)
        self._socket = cast(asyncio.Transport, secure)

    async def ask(self, head: bytes, body: bytes, on_end: Callable[[bool], None]) -> Response:
        """Returns when the response's headers are in. `on_end` is told whether the connection is reusable."""
        response = self._response = Response(self._tcp, partial(self._release, on_end))
        try:
            await self._send(head, body)
            await response.begin()
        except BaseException:
            response.close()
            raise
        return response

    async def _send(self, head: bytes, body: bytes) -> None:
        self._has_unsent = True
        for start in range(0, len(body) or 1, WRITE_STEP):
            if start:
                await asyncio.sleep(0)  # A refusal is lost if a write fails before it has been read.
            if not self.is_open or self._socket.is_closing():
                self.connection_lost(None)
                return
            self._socket.write((b"" if start else head) + body[start : start + WRITE_STEP])
        self._has_unsent = False

    def _release(self, on_end: Callable[[bool], None], keeps_alive: bool) -> None:
        """An upstream may refuse a request before it has read all of it."""
        self._response = None
        on_end(keeps_alive and not self._has_unsent and not self._tcp.get_write_buffer_size())

    def close(self) -> None:
        self.is_open = False
        self._socket.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._tcp = self._socket = transport
        transport.set_write_buffer_limits(2**31 - 1)  # So that a request waits here, and not inside TLS.

    def data_received(self, data: bytes) -> None:
        if self._response:
            self._response.feed(data)
        else:
            self.close()  # Nothing was asked, so the next caller must not take this for an answer.

    def eof_received(self) -> None:
        """Under TLS, uvloop calls this only for a closure alert, which no one on the way can forge."""
        self.is_open = False
        if self._response:
            self._response.end(Ending.WHOLE if self._response.ends_with_connection else Ending.CUT)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        if self._response:
            self._response.end(Ending.CUT)
