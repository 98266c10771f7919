"""One connection to an upstream, and the response that it is carrying."""

import asyncio
from collections.abc import Callable
from enum import Enum, auto

import httptools

from adapters.errors import malformed, truncated
from app.upstream.body import READ_STEP, Body, Cut

# Past this many unread bytes the socket is left alone. It is also the limit on a response's headers.
READ_AHEAD = 128 * 1024
# How long a body may take to end after the answer's end, for its connection to serve again.
LINGER = 1.0


class Ending(Enum):
    WHOLE = auto()
    CUT = auto()
    NOT_HTTP = auto()


class Connection(asyncio.Protocol):
    socket: asyncio.Transport

    def __init__(self) -> None:
        self.loop = asyncio.get_running_loop()
        self.response: Response | None = None
        self.is_open = True

    async def ask(self, head: bytes, body: bytes, on_end: Callable[[bool], None]) -> "Response":
        """Returns when the response's headers are in. `on_end` is told whether the connection is reusable."""
        response = self.response = Response(self, on_end)
        try:
            if self.is_open and not self.socket.is_closing():
                self.socket.writelines((head, body))
            else:
                response.end(Ending.CUT)
            await response.begin()
        except BaseException:
            response.close()
            raise
        return response

    def close(self) -> None:
        self.is_open = False
        self.socket.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self.socket = transport

    def data_received(self, data: bytes) -> None:
        if self.response:
            self.response.feed(data)
        else:
            self.close()  # Nothing was asked, so the next caller must not take this for an answer.

    def eof_received(self) -> None:
        self.connection_lost(None)

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_open = False
        if response := self.response:
            response.end(Ending.WHOLE if response.ends_with_connection and not exc else Ending.CUT)


class Response(Body):
    def __init__(self, connection: Connection, on_end: Callable[[bool], None]) -> None:
        self.status = 0  # Set once the headers are in.
        self.headers: list[tuple[bytes, bytes]] = []
        self._connection = connection
        self._on_end = on_end
        self._pieces: list[bytes] = []
        self._unread = 0  # What has come since the reader last had it all.
        self._has_rest = self._is_complete = self._keeps_alive = False
        self._ending: Ending | None = None
        self._news: asyncio.Future[None] | None = None
        self._linger: asyncio.TimerHandle | None = None
        self.on_body = self._pieces.append  # So that no Python runs for each chunk.
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # As browsers read responses.
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    # For the reader.

    async def begin(self) -> None:
        while not self.status:
            if self._ending is Ending.NOT_HTTP:
                raise malformed("its reply is not valid HTTP")
            if self._ending:
                raise truncated("the connection broke before a reply came")
            self._news = self._connection.loop.create_future()
            await self._news

    async def read(self) -> bytes:
        if self._has_rest:
            await asyncio.sleep(0)
        while not self._pieces:
            if self._ending is Ending.WHOLE:
                return b""
            if self._ending:
                raise Cut
            self._news = self._connection.loop.create_future()
            await self._news
        data = b"".join(self._pieces)
        self._has_rest = len(data) > READ_STEP
        if self._has_rest:
            self._pieces[:] = [data[READ_STEP:]]
            return data[:READ_STEP]
        self._pieces.clear()
        if self._unread > READ_AHEAD and not self._ending:
            self._connection.socket.resume_reading()
        self._unread = 0
        return data

    def close(self, is_finished: bool = False) -> None:
        if not is_finished:
            self.end(Ending.CUT)
        elif not self._ending:
            self._linger = self._connection.loop.call_later(LINGER, self.close)

    # For the connection.

    def feed(self, data: bytes) -> None:
        self._unread += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._keeps_alive = False
            return self.end(Ending.WHOLE if self._is_complete else Ending.NOT_HTTP)
        if self._is_complete:
            return self.end(Ending.WHOLE)
        if self._unread > READ_AHEAD:
            if not self._pieces:  # Headers or trailers without end.
                return self.end(Ending.NOT_HTTP)
            self._connection.socket.pause_reading()
        if self._news and not self._news.done():
            self._news.set_result(None)
        return None

    def end(self, ending: Ending) -> None:
        """From here on the connection may be another request's."""
        if self._ending:
            return
        self._ending, self._connection.response = ending, None
        del self._parser  # It refers back to this response, and only the garbage collector would free them.
        if self._linger:
            self._linger.cancel()
        # An upstream may refuse a request before it has read all of it.
        self._on_end(self._keeps_alive and not self._connection.socket.get_write_buffer_size())
        if self._news and not self._news.done():
            self._news.set_result(None)

    @property
    def ends_with_connection(self) -> bool:
        is_delimited = any(name in (b"content-length", b"transfer-encoding") for name, _ in self.headers)
        return bool(self.status) and not is_delimited

    # For the parser.

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ValueError("a second response to one request")
        self.headers.clear()  # Those of an interim response.

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Else it is a trailer.
            self.headers.append((name.lower(), value.strip()))

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status

    def on_message_complete(self) -> None:
        if self.status:
            self._is_complete, self._keeps_alive = True, self._parser.should_keep_alive()
