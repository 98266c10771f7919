"""An httpx transport: HTTP/1.1 on the parser that uvicorn uses.

httpx's own transport costs more than all the rest of the gateway. aiohttp runs Python for every chunk, and
loses the bytes that came just before a cut. Requests go straight to the transport, since what httpx's client
adds is cookies and redirects, and a proxy must keep and follow none.
"""

import asyncio
import time
import urllib.request
from collections.abc import Callable

import httpx

from adapters.errors import UpstreamError
from app.upstream.transport.connection import Connection
from app.upstream.transport.dialer import Dialer
from app.upstream.transport.response import Response

# Shorter than the idle time of load balancers, so that few requests meet a connection as it is closed.
KEEP_IDLE = 15.0
SWEEP = 0.1  # Idle connections that expire within this time of each other are closed together.
# A reused connection that dies this soon after a request was already closing. If it dies later, the vendor
# may have worked on the request, so to send it again is an attempt of its own.
DIED_IDLE = 1.0
# An extension of a request: a function that is called when the request is first written to a connection.
ON_SENT = "ssegate.on_sent"


class Transport(httpx.AsyncBaseTransport):
    def __init__(self) -> None:
        self._tls = httpx.create_ssl_context()  # It honours SSL_CERT_FILE and SSL_CERT_DIR.
        self._proxies = urllib.request.getproxies_environment()
        self._pools: dict[tuple[str, bytes, int | None], Pool] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        origin = (url.scheme, url.raw_host, url.port)
        if not (pool := self._pools.get(origin)):
            pool = self._pools[origin] = Pool(Dialer(url, self._tls, self._proxies))
        head = pool.dialer.head_of(request)
        connect_timeout, on_sent = request.extensions["timeout"]["connect"], request.extensions.get(ON_SENT)
        response = await pool.ask(head, request.read(), connect_timeout, on_sent)
        return response.for_httpx()

    async def aclose(self) -> None:
        for pool in self._pools.values():
            while connection := pool.take():
                connection.close()


class Pool:
    """The idle connections to one origin. It has no cap: `max_open_requests` is the limit."""

    def __init__(self, dialer: Dialer) -> None:
        self.dialer = dialer
        self._idle: dict[Connection, float] = {}  # With the time at which each expires, the earliest first.
        self._timer: asyncio.TimerHandle | None = None

    async def ask(
        self, head: bytes, body: bytes, connect_timeout: float, on_sent: Callable[[], None] | None
    ) -> Response:
        if connection := self.take():
            if on_sent:
                on_sent()
                on_sent = None
            asked = time.monotonic()
            try:
                return await connection.ask(head, body)
            except UpstreamError:
                if connection.has_reply or time.monotonic() - asked > DIED_IDLE:
                    raise
            # It died while it was idle. The other idle ones may have too, so a new one is dialled.
        connection = await self.dialer.connect(connect_timeout)
        connection.on_end = self.give_back
        if on_sent:
            on_sent()
        return await connection.ask(head, body)

    def take(self) -> Connection | None:
        """The idle connection that was used last, so that spare ones stay unused and expire."""
        while self._idle:
            connection, _ = self._idle.popitem()
            if connection.is_open:
                return connection
        return None

    def give_back(self, connection: Connection, is_reusable: bool) -> None:
        if is_reusable:
            self._idle[connection] = time.monotonic() + KEEP_IDLE
            self._timer = self._timer or asyncio.get_running_loop().call_later(KEEP_IDLE, self._expire)
        else:
            connection.close()

    def _expire(self) -> None:
        """Closes expired connections. They share a timer, since most are used again before they expire."""
        now, self._timer = time.monotonic(), None
        for connection, expiry in list(self._idle.items()):
            if expiry > now + SWEEP:
                self._timer = asyncio.get_running_loop().call_later(expiry - now, self._expire)
                return
            del self._idle[connection]
            connection.close()
