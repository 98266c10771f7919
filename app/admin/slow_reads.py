"""Shares the reads of spend, which take long when a month has very many rows."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass
from math import inf
from time import monotonic
from typing import Any, TypeVar

Result = TypeVar("Result")

QUICK = 0.2  # A read that takes less is made anew each time.
# A slower one is used again for this many times as long as it took, which bounds its share of a worker.
REUSE = 20
MAX_READS = 4
FORGET_AFTER = 120  # A large report takes much memory.


@dataclass
class Read:
    task: asyncio.Task[Any]
    started: float
    earlier: Any = None  # What the same read gave the time before.
    good_until: float = inf


class SlowReads:
    def __init__(self) -> None:
        self._reads: dict[Hashable, Read] = {}

    async def get(self, name: Hashable, read: Callable[[], Awaitable[Result]]) -> Result:
        result: Result = await asyncio.shield(self._current(name, read).task)
        return result

    async def get_soon(self, name: Hashable, read: Callable[[], Awaitable[Result]]) -> Result | None:
        """If it is not done soon it goes on, and meanwhile this gives the last result or None."""
        current = self._current(name, read)
        await asyncio.wait([current.task], timeout=QUICK)
        result: Result | None = current.task.result() if current.task.done() else current.earlier
        return result

    def _current(self, name: Hashable, read: Callable[[], Awaitable[Any]]) -> Read:
        if (known := self._reads.pop(name, None)) and monotonic() < known.good_until:
            self._reads[name] = known
            return known
        started = monotonic()
        current = self._reads[name] = Read(asyncio.ensure_future(read()), started)
        if known and _has_result(known.task):
            current.earlier = known.task.result()

        def finish(task: asyncio.Task[Any]) -> None:
            took, current.earlier = monotonic() - started, None
            current.good_until = monotonic() + REUSE * took if _has_result(task) and took > QUICK else 0
            asyncio.get_running_loop().call_later(FORGET_AFTER, self._forget, name, started)

        current.task.add_done_callback(finish)
        if len(self._reads) > MAX_READS:
            del self._reads[next(iter(self._reads))]
        return current

    def _forget(self, name: Hashable, started: float) -> None:
        if name in self._reads and self._reads[name].started == started:
            del self._reads[name]


def _has_result(task: asyncio.Task[Any]) -> bool:
    return not (task.cancelled() or task.exception())
