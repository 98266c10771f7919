"""One connection to an upstream, which carries one request at a time."""

import asyncio
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from app.upstream.transport.response import Ending, Response
from app.upstream.transport.tls import Send, Tls, TlsPeer

WRITE_STEP = 256 * 1024
TLS_WRITE_STEP = 64 * 1024  # A TLS buffer keeps its greatest size for as long as the connection lives.


class Connection(asyncio.Protocol):
    _tcp: asyncio.Transport

    def __init__(self, sock: socket.socket) -> None:
        self.is_open = True
        self.has_reply = False  # Whether any byte has come since the last request.
        self.on_end: Callable[[Connection, bool], None] | None = None  # Is told whether it can be reused.
        self._sock = sock
        self._layers: list[Tls] = []  # Two, in a tunnel through a proxy that has TLS itself.
        self._handshake: asyncio.Future[None] | None = None
        self._response: Response | None = None
        self._has_unsent = False

    async def start_tls(self, peer: TlsPeer) -> None:
        """In a tunnel, the proxy's response to CONNECT is still open, and is closed first."""
        if self._response:
            self._response.close()
        if not self.is_open:
            raise ConnectionResetError
        self._layers.append(tls := Tls(peer, self._writer()))
        self._handshake = asyncio.get_running_loop().create_future()
        tls.decrypt(b"")
        await self._handshake
        self._handshake = None
        if not tls.is_ready:
            raise tls.error or ConnectionResetError()

    async def ask(self, head: bytes, body: bytes) -> Response:
        """Returns when the response's headers are in."""
        response = self._response = Response(self._tcp, self._release)
        self.has_reply = False
        try:
            if not self.is_open:
                response.close()
            await self._send(head, body)
            await response.begin()
        except BaseException:
            response.close()
            raise
        return response

    async def _send(self, head: bytes, body: bytes) -> None:
        self._has_unsent, write = True, self._writer()
        step = TLS_WRITE_STEP if self._layers else WRITE_STEP
        view = memoryview(body)  # Its slices copy nothing.
        for start in range(0, len(body) or 1, step):
            if start and not start % WRITE_STEP:
                await asyncio.sleep(0)  # Other streams have their turns, and an early refusal is read.
            if not self.is_open or self._tcp.is_closing():
                return
            write(view[start : start + step] if start else head + view[:step])
        self._has_unsent = False

    def _writer(self) -> Send:
        return self._layers[-1].write if self._layers else partial(_write_if_open, self._tcp)

    def _release(self, keeps_alive: bool) -> None:
        """A connection is not reused if its request was not all sent, as after an early refusal."""
        self._response = None
        if self.on_end:
            self.on_end(self, keeps_alive and not self._has_unsent and not self._tcp.get_write_buffer_size())

    def close(self) -> None:
        self._end(Ending.CUT)
        self._tcp.abort()

    def _end(self, ending: Ending) -> None:
        self.is_open = False
        self._end_handshake()
        if self._response:
            self._response.end(ending)

    def _end_handshake(self) -> None:
        if self._handshake and not self._handshake.done():
            self._handshake.set_result(None)

    def _end_cleanly(self) -> None:
        self._end(Ending.WHOLE if self._response and self._response.ends_with_connection else Ending.CUT)

    # asyncio's callbacks.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._tcp = transport

    def data_received(self, data: bytes) -> None:
        for tls in self._layers:
            data = tls.decrypt(data)
        if data:
            self.has_reply = True
            if self._response:
                self._response.feed(data)
            else:
                self.close()  # Nothing was asked, so the next caller must not take this for an answer.
        for tls in self._layers:
            if tls.was_closed and tls is self._layers[-1]:
                self._end_cleanly()
            if tls.was_closed or tls.error:
                self.close()
        if self._handshake and self._layers[-1].is_ready:
            self._end_handshake()

    def eof_received(self) -> None:
        """Under TLS, an end without the closure alert counts as a cut, since anyone could forge it."""
        if self._layers:
            self._end(Ending.CUT)
        else:
            self._end_cleanly()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        # A write fails when the upstream has refused a request and hung up. Its refusal is still to be read.
        with suppress(OSError):
            while exc and self._response and (data := self._sock.recv(WRITE_STEP)):
                self.data_received(data)
        self._end(Ending.CUT)
        while self._layers:
            self._layers.pop().close()


def _write_if_open(tcp: asyncio.Transport, data: bytes | memoryview) -> None:
    if not tcp.is_closing():
        tcp.write(data)
