"""Every use of uvicorn's private parts, under names of our own.

pyproject.toml holds uvicorn to one minor version, and tests/server/test_uvicorn_internals.py fails if a
name that is used here has moved.
"""

import asyncio
from functools import partial
from types import FrameType
from typing import Any

import httptools
import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle

from app.server.http.client_socket import ClientSocket
from app.server.http.line import LINE, Line


class BaseProtocol(HttpToolsProtocol):
    """Wraps uvicorn's protocol, so that a subclass need not touch any of uvicorn's private parts."""

    # Instances share the keys of their dicts only up to 30 attributes, and uvicorn's class has nearly that
    # many. Ours are slots, since an unshared dict would cost over a kilobyte for each connection.
    __slots__ = ("_is_last_request", "_line", "_served", "socket")

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # The request that is being answered. uvicorn's `cycle` is the last one read, maybe a later one.
        self._served: RequestResponseCycle | None = None
        self._is_last_request = False

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.socket = ClientSocket(transport)
        super().connection_made(self.socket)

    @property
    def is_new(self) -> bool:
        return not self._served

    @property
    def is_idle(self) -> bool:
        return not self._served or self._served.response_complete

    @property
    def owes_response(self) -> bool:
        """Whether a request has arrived whole and has not had all of its response."""
        return bool(self._served and not self._served.more_body and not self._served.response_complete)

    @property
    def is_mid_response(self) -> bool:
        return bool(self._served and self._served.response_started and not self._served.response_complete)

    @property
    def waiting_requests(self) -> int:
        return len(self.pipeline)

    def request_head(self) -> tuple[httptools.HttpRequestParser, bytes, list[tuple[bytes, bytes]]]:
        """The parser, and the URL and headers that it has read."""
        return self.parser, self.url, self.headers

    def parse(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self.parser.feed_data(data)

    def restart_parser(self) -> None:
        self.parser = httptools.HttpRequestParser(self)

    def start_request(self) -> None:
        super().on_headers_complete()
        # uvicorn appends trailers to this list. With a new one, they cannot pose as the request's headers.
        self.headers = []
        # uvicorn would close a `Connection: close` socket right after the response. If that is an early
        # refusal, a client that is still sending gets a reset in its place. So we close after the body.
        self._is_last_request, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            if self.cycle is self._served:
                self._line.has_whole_request = True
            if self._is_last_request:
                super().shutdown()

    def after_response(self) -> None:
        """A subclass is told here that a response has ended, and that any pipelined request has begun."""

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.after_response()

    def grace_at_shutdown(self) -> float:
        """For a subclass: how long this connection may still bring a request."""
        return 0

    def shutdown(self) -> None:
        if grace := self.grace_at_shutdown():
            self.retire(grace)
            self.loop.call_later(grace, super().shutdown)
        else:
            super().shutdown()

    def connection_lost(self, exc: Exception | None) -> None:
        """uvicorn tells only the last request that it read, and not an earlier one that is being answered."""
        if self._served and not self._served.response_complete:
            self._served.disconnected = True
            self._served.message_event.set()
            self._line.note_lost()
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        if self.pipeline:  # These never begin, and they would stay in a reference cycle with their bodies.
            self.pipeline.clear()
            self.cycle = self._served  # type: ignore[assignment]

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._served = cycle
        has_chunks = cycle.scope["http_version"] == "1.1"
        send_now = self.socket.send_chunk if has_chunks else self.socket.send_plain
        reset = self.socket.abort if has_chunks else self.socket.reset
        self._line = Line(send_now, reset, self.flow.resume_reading, not cycle.more_body)
        cycle.scope[LINE] = self._line  # type: ignore[literal-required]
        self.socket.expect_response(has_body=cycle.scope["method"] != "HEAD")
        super()._start_asgi_task(cycle, app if has_chunks else partial(_without_chunks, cycle, app))


async def _without_chunks(
    cycle: RequestResponseCycle, app: ASGIApp, scope: Scope, receive: Receive, send: Send
) -> None:
    """HTTP/1.0 has no chunks, so a stream ends with its connection. uvicorn would send them all the same."""

    async def send_plain(message: Message) -> None:
        if message["type"] == "http.response.body":
            cycle.expected_content_length = len(message.get("body", b""))
        elif all(name != b"content-length" for name, _ in message.get("headers", ())):
            cycle.chunked_encoding = cycle.keep_alive = False
        await send(message)

    cycle.waiting_for_100_continue = False  # HTTP/1.0 has no `100 Continue` either.
    await app(scope, receive, send_plain)


class BaseServer(uvicorn.Server):
    @property
    def request_tasks(self) -> set[asyncio.Task[None]]:
        return self.server_state.tasks

    @property
    def transports(self) -> list[asyncio.Transport]:
        return [connection.transport for connection in self.server_state.connections]

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self._captured_signals.clear()  # uvicorn would raise the signal again, and the exit status be 143.

    async def drain(self) -> None:
        """For a subclass: see the open requests to their end, once the port is closed."""

    async def _wait_tasks_to_complete(self) -> None:
        await self.drain()
        self.force_exit = False  # So that the lifespan ends too, and closes the upstream connections.
