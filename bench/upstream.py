"""The scripted upstream. It is bare, so that one core can keep thousands of streams on time."""

import asyncio
import re
from typing import cast

import httptools

from bench.replies import Reply

HEAD = b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n"
REFUSAL = b"HTTP/1.1 400 The request is not whole\r\ncontent-length: 0\r\n\r\n"
TICKET = re.compile(rb"bench:(\d+):")


class Upstream:
    def __init__(self) -> None:
        self._expected: list[tuple[Reply, int]] = []

    async def listen(self) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        server = await loop.create_server(lambda: Connection(self), "127.0.0.1", 0, backlog=4096)
        self.url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        return server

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
        self._body = bytearray()
        self._playing: asyncio.Task[None] | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)

    def connection_lost(self, exc: Exception | None) -> None:
        if self._playing:
            self._playing.cancel()

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, body: bytes) -> None:
        self._body += body

    def on_message_complete(self) -> None:
        if reply := self._upstream.reply_to(self._body):
            self._playing = asyncio.create_task(self._play(reply))
        else:
            self._transport.write(REFUSAL)
        self._body = bytearray()

    async def _play(self, reply: Reply) -> None:
        packets = reply.packets()
        self._transport.write(HEAD + await anext(packets))
        async for packet in packets:
            self._transport.write(packet)
        self._transport.write(b"0\r\n\r\n")
