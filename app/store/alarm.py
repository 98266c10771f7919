"""Wakes a task by the earliest of many callers' deadlines, so that they share one call to the store."""

import asyncio
from math import inf


class Alarm:
    def __init__(self) -> None:
        self._due = self._shortest_wait = inf
        self._timer: asyncio.TimerHandle | None = None
        self._rung = asyncio.Event()

    def ring_within(self, seconds: float) -> None:
        if seconds >= self._shortest_wait:  # An earlier caller's deadline comes first.
            return
        self._shortest_wait = seconds
        if not seconds:
            self._rung.set()
        elif (due := asyncio.get_running_loop().time() + seconds) < self._due:
            if self._timer:
                self._timer.cancel()
            self._due, self._timer = due, asyncio.get_running_loop().call_later(seconds, self._rung.set)

    async def wait(self) -> None:
        """Until the earliest deadline. The step that follows meets the later ones too."""
        await self._rung.wait()
        self._rung.clear()
        if self._timer:
            self._timer.cancel()
        self._due, self._shortest_wait, self._timer = inf, inf, None
