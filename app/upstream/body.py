"""An upstream's reply, read by read."""

import asyncio
import zlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import ClassVar, cast

import httpx

from adapters.errors import malformed

# The most that one read gives, so that a stream with much to say lets the others have their turns.
READ_STEP = 32 * 1024
# How long a body may take to end after the answer's end, for its connection to serve again.
LINGER = 1.0


class Cut(Exception):  # noqa: N818
    """The body broke off. Every byte that came before has been read."""


class Body(httpx.AsyncByteStream, ABC):
    @abstractmethod
    async def read(self) -> bytes:
        """The bytes that have arrived, or none at a clean end. Raises `Cut`."""

    def pour(self, take: Callable[[bytes], bool]) -> Awaitable[None]:
        """Give `take` the next read. A body may call it again and again, for as long as it returns True."""
        return self._pour_once(take)

    async def _pour_once(self, take: Callable[[bytes], bool]) -> None:
        take(await self.read())

    def close(self, is_finished: bool = False) -> None:
        """`is_finished` says that the answer is over, so that the connection may serve again."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.read():
            yield data

    async def aclose(self) -> None:
        self.close()


class Streamed(Body):
    """The body of a response from any other httpx transport than the gateway's own."""

    _closing: ClassVar[set[asyncio.Task[None]]] = set()  # The event loop keeps no task alive.

    def __init__(self, response: httpx.Response) -> None:
        self._stream = cast(httpx.AsyncByteStream, response.stream)
        self._chunks = aiter(self._stream)
        self._rest = memoryview(b"")
        self._is_closed = False

    async def read(self) -> bytes:
        await asyncio.sleep(0)  # A stream that is all in memory would give other streams no turn.
        try:
            while not self._rest:
                self._rest = memoryview(await anext(self._chunks))
        except StopAsyncIteration:
            return b""
        except httpx.TransportError:
            raise Cut from None
        data, self._rest = self._rest[:READ_STEP], self._rest[READ_STEP:]
        return bytes(data)

    def close(self, is_finished: bool = False) -> None:
        if not self._is_closed:
            self._is_closed = True
            self._closing.add(task := asyncio.create_task(self._close(is_finished)))
            task.add_done_callback(self._closing.discard)

    async def _close(self, is_finished: bool) -> None:
        """httpx uses a connection again only if its response was read to the end."""
        with suppress(Cut, TimeoutError):
            async with asyncio.timeout(LINGER):
                while is_finished and await self.read():
                    pass
        await self._stream.aclose()


class Inflated(Body):
    """Inflates in steps, so that a limit sees a compression bomb long before memory does."""

    def __init__(self, packed: Body, encoding: str) -> None:
        self._packed = packed
        self._encoding = encoding
        self._zlib = zlib.decompressobj(wbits=47)  # Either gzip's header or zlib's.
        self._has_more = False

    async def read(self) -> bytes:
        while True:
            if self._has_more:
                await asyncio.sleep(0)  # No socket is waited for here, so other streams need this turn.
                packed = self._zlib.unused_data if self._zlib.eof else self._zlib.unconsumed_tail
            elif not (packed := await self._packed.read()):
                if self._zlib.eof:
                    return b""
                raise Cut
            if data := self._inflate(packed):
                return data

    def _inflate(self, packed: bytes) -> bytes:
        if self._zlib.eof:  # A gzip body may have several members.
            self._zlib = zlib.decompressobj(wbits=47)
        try:
            data = self._zlib.decompress(packed, READ_STEP)
        except zlib.error as error:
            message = f"the body has the Content-Encoding {self._encoding!r} and is not valid gzip"
            raise malformed(message) from error
        self._has_more = bool(self._zlib.unused_data) if self._zlib.eof else len(data) == READ_STEP
        return data

    def close(self, is_finished: bool = False) -> None:
        self._packed.close(is_finished)
