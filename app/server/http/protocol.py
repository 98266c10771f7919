"""A client's connection, with the limits on a request's headers and on how long they may take to arrive."""

import asyncio
import time
from collections.abc import Callable
from http import HTTPStatus
from itertools import chain
from typing import Any

import httptools

from adapters.errors import GatewayError
from adapters.json_values import encode
from app.server.http.slow_reader import SlowReaderWatch
from app.server.http.uvicorn_internals import BaseProtocol
from app.server.intake import too_slow
from app.settings.server import ServerSettings

MAX_HEAD_BYTES = 64 * 1024
MAX_PIPELINED = 32
# At shutdown, a connection that is new or is in the middle of its headers gets this long to send a request.
LAST_CALL = 1.0
# A client that half-closes does so right after its request. One that hangs up later than this has left.
HALF_CLOSE = 1.0


class Protocol(BaseProtocol):
    __slots__ = (
        "_arrival",
        "_has_eof",
        "_held_bytes",
        "_is_in_head",
        "_last_read",
        "_limits",
        "_reader",
        "_refusal",
    )

    def __init__(self, limits: Callable[[], ServerSettings], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self._limits = limits
        self._is_in_head = False
        self._held_bytes = 0  # What the parser has taken in since it last handed something on.
        self._arrival: asyncio.TimerHandle | None = None
        self._last_read = 0.0
        self._has_eof = False
        self._refusal: GatewayError | None = None  # An error to send once the earlier requests are answered.

    # asyncio's callbacks.

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._reader = SlowReaderWatch(transport, self._limits)
        self._await_request()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._stop_awaiting()
        self._reader.stop()

    def data_received(self, data: bytes) -> None:
        self._last_read = time.monotonic()
        if self._refusal:
            return
        self._held_bytes += len(data)
        try:
            self.parse(data)
        except httptools.HttpParserUpgrade as upgrade:
            self._parse_without_upgrade(data[upgrade.args[0] :])
        except httptools.HttpParserError as error:
            ours = error.__context__ if isinstance(error.__context__, GatewayError) else None
            self._refuse(ours or _invalid_http("This is not valid HTTP/1.1. The gateway has no TLS."))
        if self._held_bytes > MAX_HEAD_BYTES and not self._refusal:
            self._refuse(_head_too_large())
        if self.is_idle:
            self._await_request()

    def eof_received(self) -> bool:  # type: ignore[override]
        """Returns whether the connection stays open, for a client that may only have finished sending."""
        may_be_waiting = self.owes_response and not self.is_mid_response
        self._has_eof = may_be_waiting and time.monotonic() - self._last_read < HALF_CLOSE
        if self._has_eof:
            self.socket.abort_if_gone()
        return self._has_eof

    def pause_writing(self) -> None:
        super().pause_writing()
        self.socket.is_paused = True
        self._reader.start()

    def resume_writing(self) -> None:
        super().resume_writing()
        self.socket.is_paused = False

    # The parser's callbacks.

    def on_message_begin(self) -> None:
        super().on_message_begin()
        self._is_in_head = True

    def on_headers_complete(self) -> None:
        self._is_in_head, self._held_bytes = False, 0
        parser, url, headers = self.request_head()
        if len(url) + sum(map(len, chain.from_iterable(headers))) > MAX_HEAD_BYTES:
            raise _head_too_large()
        if self.waiting_requests >= MAX_PIPELINED:
            raise _invalid_http(f"More than {MAX_PIPELINED} requests are pipelined on this connection.")
        if parser.get_method() == b"CONNECT":
            raise _invalid_http("The gateway is no forward proxy. Set it as the client's base URL.")
        if not parser.should_upgrade():
            self._stop_awaiting()
            self.start_request()

    def on_body(self, body: bytes) -> None:
        self._held_bytes = 0
        super().on_body(body)

    # The server's callbacks.

    def after_response(self) -> None:
        self._reader.start()
        if self._refusal:
            self._refuse(self._refusal)
        elif self._has_eof and not self.owes_response:
            self.socket.close()

    def grace_at_shutdown(self) -> float:
        return LAST_CALL if self.is_idle and (self._is_in_head or self.is_new) else 0

    def _parse_without_upgrade(self, rest: bytes) -> None:
        """Java's HttpClient offers `Upgrade: h2c` with every request, and the parser then skips the body."""
        parser, url, headers = self.request_head()
        first = b"%b %b HTTP/%b\r\n" % (parser.get_method(), url, parser.get_http_version().encode())
        others = b"".join(b"%b: %b\r\n" % header for header in headers if header[0] != b"upgrade")
        self.restart_parser()
        self.data_received(first + others + b"\r\n" + rest)

    def _await_request(self) -> None:
        if not self._arrival:
            loop = asyncio.get_running_loop()
            self._arrival = loop.call_later(self._limits().request_timeout, self._give_up)

    def _stop_awaiting(self) -> None:
        if self._arrival:
            self._arrival.cancel()
            self._arrival = None

    def _give_up(self) -> None:
        if self._is_in_head:
            self._refuse(too_slow(self._limits()))
        else:
            self.socket.close()

    def _refuse(self, error: GatewayError) -> None:
        if self.owes_response:
            self._refusal = error.with_traceback(None)
            return
        if not (self.socket.is_closing() or self.is_mid_response):
            body = encode({"error": error.fields()})
            head = (
                f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}\r\n"
                f"content-type: application/json\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
            )
            # The body is in the same write, so nothing is held back.
            self.socket.expect_response(has_body=False)
            self.socket.write(head.encode() + body)
        self.socket.close()


def _invalid_http(message: str) -> GatewayError:
    return GatewayError(400, "invalid_http", message)


def _head_too_large() -> GatewayError:
    return GatewayError(431, "headers_too_large", f"The headers are larger than {MAX_HEAD_BYTES} bytes.")
