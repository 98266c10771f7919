"""A body that comes from a script or a capture in place of a socket, with its cuts and its timing."""

import asyncio
import time
from collections.abc import Iterable

from app.upstream.body import Body, Cut

Read = tuple[float, bytes]  # Seconds since the start, and what arrived then.


class Playback(Body):
    def __init__(self, reads: Iterable[Read], is_cut: bool = False) -> None:
        self.reads = iter(reads)
        self.is_cut = is_cut
        self._start = time.monotonic()

    async def read(self) -> bytes:
        for at, data in self.reads:
            await asyncio.sleep(self._start + at - time.monotonic())
            if data:
                return data
        if self.is_cut:
            raise Cut
        return b""
