"""One HTTP/1.1 response: parsed as its bytes arrive, and held until its reader takes them."""

import asyncio
from collections.abc import Awaitable, Callable
from enum import Enum, auto

import httptools
import httpx

from adapters.errors import malformed, truncated
from app.upstream.body import LINGER, READ_STEP, Body, Cut

# Past this many unread bytes, reading from the socket pauses. It is also the limit on a response's headers.
READ_AHEAD = 128 * 1024


class Ending(Enum):
    WHOLE = auto()
    CUT = auto()
    NOT_HTTP = auto()


class Response(Body):
    def __init__(self, socket: asyncio.Transport, on_end: Callable[[bool], None]) -> None:
        """`on_end` is told whether the upstream offers to keep the connection."""
        self.status = 0  # Set once the headers are in.
        self._headers: list[tuple[bytes, bytes]] = []
        self._is_delimited = False  # By a length or by chunks.
        self._loop = asyncio.get_running_loop()
        self._socket = socket
        self._on_end = on_end
        self._pieces: list[bytes] = []
        self._steps: list[bytes] = []  # A large read in slices, last first. These come before `_pieces`.
        self._unread = 0  # What has come since the reader last had it all.
        self._is_complete = self._keeps_alive = False
        self._ending: Ending | None = None
        self._news: asyncio.Future[None] | None = None
        self._take: Callable[[bytes], bool] | None = None
        self._linger: asyncio.TimerHandle | None = None
        self.on_body = self._pieces.append  # So that no Python runs for each chunk.
        self._parser = httptools.HttpResponseParser(self)
        self._parser.set_dangerous_leniencies(  # Slips that other clients forgive too.
            lenient_headers=True, lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )

    # For the reader.

    async def begin(self) -> None:
        while not self.status:
            if self._ending is Ending.NOT_HTTP:
                raise malformed("its reply is not valid HTTP")
            if self._ending:
                raise truncated("the connection broke before a reply came")
            await self._wait()

    def for_httpx(self) -> httpx.Response:
        """Call it once, after `begin`. The headers move to the result, so that no long stream keeps them."""
        headers, self._headers = self._headers, []
        return httpx.Response(self.status, headers=headers, stream=self)

    async def read(self) -> bytes:
        if self._steps:
            await asyncio.sleep(0)
        while not (self._steps or self._pieces):
            if self._ending is Ending.WHOLE:
                return b""
            if self._ending:
                raise Cut
            await self._wait()
        if not self._steps:
            data = b"".join(self._pieces)
            self._pieces.clear()
            self._steps = [data[at : at + READ_STEP] for at in range(0, len(data), READ_STEP)][::-1]
        if len(self._steps) == 1 and not self._pieces:
            if self._unread > READ_AHEAD and not self._ending:
                self._socket.resume_reading()
            self._unread = 0
        return self._steps.pop()

    def pour(self, take: Callable[[bytes], bool]) -> Awaitable[None]:
        """`take` runs in the socket's callback. Waking a task for each event would cost 10% more CPU."""
        return self._pour_once(take) if self._steps or self._pieces or self._ending else self._wait(take)

    def _wait(self, take: Callable[[bytes], bool] | None = None) -> asyncio.Future[None]:
        self._take, self._news = take, self._loop.create_future()
        return self._news

    def close(self, is_finished: bool = False) -> None:
        if not is_finished:
            self.end(Ending.CUT)
        elif not self._ending:
            self._linger = self._loop.call_later(LINGER, self.close)

    # For the connection.

    def feed(self, data: bytes) -> None:
        self._unread += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            self._keeps_alive = False
            self.end(Ending.WHOLE if self._is_complete else Ending.NOT_HTTP)
        if self._is_complete:
            self.end(Ending.WHOLE)
        elif self._unread > READ_AHEAD and not self._ending:
            if self._steps or self._pieces:
                self._socket.pause_reading()
            else:  # Headers or trailers without end.
                self.end(Ending.NOT_HTTP)
        if not (news := self._news) or news.done():
            return
        if self._take and self._pieces and self._unread <= READ_STEP:
            data, self._unread = b"".join(self._pieces), 0
            self._pieces.clear()
            try:
                if self._take(data) or news.done():  # What it read may have got its reader cancelled.
                    return
            except Exception as error:
                if not news.done():
                    news.set_exception(error)
                self._news = news = None  # The error's traceback leads back here, and would close a cycle.
                return
        news.set_result(None)

    def end(self, ending: Ending) -> None:
        """Ends the response and gives up its connection, which another request may then use at once."""
        if self._ending:
            return
        self._ending = ending
        # These refer back to this response, so that only the garbage collector would free it.
        self._take = None
        del self._parser
        if self._linger:
            self._linger.cancel()
        self._on_end(self._keeps_alive)
        if self._news and not self._news.done():
            self._news.set_result(None)

    @property
    def ends_with_connection(self) -> bool:
        return bool(self.status) and not self._is_delimited

    # For the parser.

    def on_message_begin(self) -> None:
        if self._is_complete:
            raise ValueError("a second response to one request")
        self._headers.clear()  # Drops those of an interim response, such as `100 Continue`.
        self._is_delimited = False

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self.status:  # Else it is a trailer.
            self._headers.append((name := name.strip().lower(), value.strip()))
            if name == b"content-length" or (name == b"transfer-encoding" and b"chunked" in value.lower()):
                self._is_delimited = True

    def on_headers_complete(self) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self.status = status

    def on_message_complete(self) -> None:
        if self.status:
            self._is_complete, self._keeps_alive = True, self._parser.should_keep_alive()
