"""The scripted upstream. It is bare, so that one core can keep thousands of streams on time."""

import asyncio
import re
from typing import cast

import httptools

from bench.replies import Reply
from bench.tls import server_context

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
REFUSAL = b"HTTP/1.1 400 The request is not whole\r\ncontent-length: 0\r\n\r\n"
RATE_LIMIT_BODY = b'{"error": {"message": "Rate limit reached.", "code": "rate_limit_exceeded"}}'
RATE_LIMIT = (
    b"HTTP/1.1 429 Too Many Requests\r\ncontent-type: application/json\r\nretry-after: 60\r\n"
    b"content-length: %d\r\n\r\n%b" % (len(RATE_LIMIT_BODY), RATE_LIMIT_BODY)
)
TICKET = re.compile(rb"bench:(\d+):")


class Upstream:
    def __init__(self) -> None:
        self._expected: list[tuple[Reply, int]] = []
        self.faults: dict[bytes, bytes] = {}  # By a path's first part: all that is ever sent there.
        self.faulty_calls = 0
        self.transports: set[asyncio.Transport] = set()

    async def listen(self, tls: bool = False) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        context = server_context() if tls else None
        server = await loop.create_server(lambda: Connection(self), "127.0.0.1", 0, backlog=4096, ssl=context)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return server

    def hang_up(self) -> None:
        """For the connections that a gateway keeps idle. Several gateways would use up the open files."""
        for transport in list(self.transports):
            transport.close()

    def ticket(self, reply: Reply, least_bytes: int) -> str:
        """A request that holds this text, and is long enough, gets `reply`."""
        self._expected.append((reply, least_bytes))
        return f"bench:{len(self._expected) - 1}:"

    def reply_to(self, body: bytearray) -> Reply | None:
        if not (ticket := TICKET.search(body)):
            return None
        reply, least_bytes = self._expected[int(ticket[1])]
        return reply if len(body) >= least_bytes else None


class Connection(asyncio.Protocol):
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._parser = httptools.HttpRequestParser(self)
        self._path = b""
        self._body = bytearray()
        self._playing: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._upstream.transports.add(self._transport)

    def connection_lost(self, exc: Exception | None) -> None:
        self._upstream.transports.discard(self._transport)
        if self._playing:
            self._playing.cancel()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_url(self, piece: bytes) -> None:
        self._path += piece

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if (fault := self._upstream.faults.get(self._path.split(b"/")[1])) is not None:
            self._upstream.faulty_calls += 1
            self._transport.write(fault)
        elif reply := self._upstream.reply_to(self._body):
            self._playing = asyncio.create_task(self._play(reply))
        else:
            self._transport.write(REFUSAL)
        self._path, self._body = b"", bytearray()

    async def _play(self, reply: Reply) -> None:
        packets = reply.packets()
        self._transport.write(HEAD + await anext(packets))
        async for packet in packets:
            self._transport.write(packet)
        self._transport.write(b"0\r\n\r\n")
