"""An upstream's reply, read by read."""

import asyncio
import zlib
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Callable

import httpx

from adapters.errors import malformed

# The most that one read gives, so that a stream with much to say lets the others have their turns.
READ_STEP = 32 * 1024


class Cut(Exception):  # noqa: N818
    """The body broke off. Every byte that came before has been read."""


class Body(httpx.AsyncByteStream, ABC):
    @abstractmethod
    async def read(self) -> bytes:
        """The bytes that have arrived, or none at a clean end. Raises `Cut`."""

    async def pour(self, take: Callable[[bytes], bool]) -> None:
        """Give `take` the next read. A body may call it again and again, for as long as it returns True."""
        take(await self.read())

    def close(self, is_finished: bool = False) -> None:
        """`is_finished` says that the answer is over, so that the connection may serve again."""

    async def __aiter__(self) -> AsyncIterator[bytes]:
        while data := await self.read():
            yield data

    async def aclose(self) -> None:
        self.close()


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
