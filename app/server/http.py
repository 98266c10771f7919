"""What stock uvicorn lacks: limits on slow or silent clients, and a shutdown that cuts no answer silently."""

import asyncio
import os
import socket
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any

import httptools
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.flow_control import FlowControl
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol, RequestResponseCycle

from adapters.errors import GatewayError
from adapters.json_values import encode
from app.observability.log import log
from app.relay.client import SEND_NOW
from app.server.intake import too_slow
from app.settings.server import ServerSettings

BACKLOG = 4096
MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 32
# Longer than the idle time of SDKs (5 s) and of load balancers (often 60 s), so that they close first.
KEEP_ALIVE = 75
# At shutdown: for a request that is on its way, and for the last frames to leave.
LAST_CALL = 1.0


class Protocol(HttpToolsProtocol):
    def __init__(self, limits: ServerSettings, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._limits = limits
        self._served: RequestResponseCycle | None = None  # `cycle` may be a later, pipelined one.
        self._is_in_head = False
        self._held_bytes = 0  # What the parser has taken in since it last handed something on.
        self._is_last_request = False
        self._arrival: asyncio.TimerHandle | None = None
        self._reading: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        if self._served and not self._served.response_complete:
            self._served.disconnected = True
            self._served.message_event.set()
        super().connection_lost(exc)
        self._unset_keepalive_if_required()
        for timer in filter(None, (self._arrival, self._reading)):
            timer.cancel()

    # The time and room that a request may take to arrive. Once its headers are in, `intake` takes over.

    def data_received(self, data: bytes) -> None:
        self._unset_keepalive_if_required()
        self._held_bytes += len(data)
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._parse_without_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            ours = error.__context__ if isinstance(error.__context__, GatewayError) else None
            self._refuse(ours or _invalid_http("This is not valid HTTP/1.1. The gateway has no TLS."))
        if self._held_bytes > MAX_HEAD_BYTES:
            self._refuse(_head_too_large())
        if self._is_idle:
            self._await_request()

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_in_head = True

    def on_headers_complete(self) -> None:
        self._is_in_head, self._held_bytes = False, 0
        if len(self.url) + sum(len(name) + len(value) for name, value in self.headers) > MAX_HEAD_BYTES:
            raise _head_too_large()
        if len(self.pipeline) >= MAX_PIPELINED:
            raise _invalid_http(f"More than {MAX_PIPELINED} requests are pipelined on this connection.")
        if self.parser.get_method() == b"CONNECT":
            raise _invalid_http("The gateway is no forward proxy. Set it as the client's base URL.")
        if self.parser.should_upgrade():
            return
        if self._arrival:
            self._arrival.cancel()
            self._arrival = None
        super().on_headers_complete()
        self.headers = []  # Trailers go here, and not among the request's headers.
        # To close on a client that is still sending would lose it an early refusal, so that waits.
        self._is_last_request, self.cycle.keep_alive = not self.cycle.keep_alive, True

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        if not self.parser.should_upgrade():
            super().on_message_complete()
            if self._is_last_request:
                super().shutdown()

    def _parse_without_upgrade(self, rest: bytes) -> None:
        """Java's HttpClient offers `Upgrade: h2c` with every request, and the parser then skips the body."""
        headers = b"".join(b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        head = b"%b %b HTTP/1.1\r\n%b\r\n" % (self.parser.get_method(), self.url, headers)
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(head + rest)

    def _start_asgi_task(self, cycle: RequestResponseCycle, app: Any) -> None:
        self._served = cycle
        send_now: Any = partial(_send_now, self.transport, self.flow)
        cycle.scope.setdefault("extensions", {})[SEND_NOW] = send_now
        super()._start_asgi_task(cycle, app)

    @property
    def _is_idle(self) -> bool:
        return not self._served or self._served.response_complete

    def _await_request(self) -> None:
        if not self._arrival:
            self._arrival = self.loop.call_later(self._limits.request_timeout, self._give_up)

    def _give_up(self) -> None:
        if self._is_in_head:
            self._refuse(too_slow(self._limits))
        else:
            self.transport.close()

    def _refuse(self, error: GatewayError) -> None:
        is_mid_response = self._served and self._served.response_started and not self._is_idle
        if not (self.transport.is_closing() or is_mid_response):
            body = encode({"error": error.fields()})
            head = b"content-type: application/json\r\ncontent-length: %d\r\nconnection: close\r\n\r\n"
            self.transport.write(STATUS_LINE[error.status] + head % len(body) + body)
        self.transport.close()

    # The time that a client may take to read. Closing would wait for it for ever, so it is aborted.

    def pause_writing(self) -> None:
        super().pause_writing()
        self._watch_reader()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._watch_reader()

    def _watch_reader(self) -> None:
        if not self._reading:
            self._check_reader(0, 0)

    def _check_reader(self, unread_before: int, stalls: int) -> None:
        unread, self._reading = self.transport.get_write_buffer_size(), None
        stalls = stalls + 1 if unread == unread_before else 0
        if unread and stalls == 4:
            self.transport.abort()
        elif unread:
            step = self._limits.client_read_timeout / 4
            self._reading = self.loop.call_later(step, self._check_reader, unread, stalls)

    def shutdown(self) -> None:
        if self._is_idle and (self._is_in_head or not self._served):
            self.retire(LAST_CALL)
            self.loop.call_later(LAST_CALL, super().shutdown)
        else:
            super().shutdown()


def _send_now(transport: asyncio.Transport, flow: FlowControl, piece: bytes) -> bool:
    """What ASGI's `send` does with a piece of a chunked body, where there is no task to await it."""
    if flow.write_paused or transport.is_closing():
        return False
    transport.write(b"%x\r\n%b\r\n" % (len(piece), piece))
    return True


def _invalid_http(message: str) -> GatewayError:
    return GatewayError(400, "invalid_http", message)


def _head_too_large() -> GatewayError:
    return GatewayError(431, "headers_too_large", f"The headers are larger than {MAX_HEAD_BYTES} bytes.")


class Server(uvicorn.Server):
    def __init__(self, create_app: Callable[[Callable[[], bool]], ASGIApp], limits: ServerSettings) -> None:
        """`create_app` is given the function that says whether the server is ready."""
        config = uvicorn.Config(
            create_app(lambda: not self.should_exit),
            loop="uvloop",
            http=partial(Protocol, limits),  # type: ignore[arg-type]
            ws="none",
            interface="asgi3",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE,
            timeout_lame_duck=limits.shutdown_delay,  # type: ignore[arg-type]
        )
        super().__init__(config)
        self._limits = limits
        self._supervisor = os.getpid() if limits.workers > 1 else None  # Workers are forked from here.

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        self._captured_signals.clear()  # uvicorn would raise the signal again, and the exit status be 143.

    async def on_tick(self, counter: int) -> bool:
        self.should_exit |= self._supervisor is not None and os.getppid() != self._supervisor
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("shutting_down", open_requests=len(self.server_state.tasks))
        await super().shutdown(sockets)

    async def _wait_tasks_to_complete(self) -> None:
        state = self.server_state
        await self._until_quiet(self._limits.shutdown_timeout, lambda: self.force_exit)
        for task in state.tasks:
            task.cancel()  # Each then ends its answer with an error.
        await self._until_quiet(LAST_CALL)
        for connection in list(state.connections):
            connection.transport.abort()
        await self._until_quiet(LAST_CALL)
        self.force_exit = False  # So that the upstream connections are closed too.

    async def _until_quiet(self, seconds: float, give_up: Callable[[], bool] = lambda: False) -> None:
        state, loop = self.server_state, asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while (state.tasks or state.connections) and loop.time() < deadline and not give_up():
            await asyncio.sleep(0.05)
