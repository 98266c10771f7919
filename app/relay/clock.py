"""The time and its timers, in one object so that a test can set them."""

import asyncio
import time
from collections.abc import Callable
from typing import Protocol

# The event loop's timers round to milliseconds, and would else fire just before they are due.
SLACK = 0.002


class Timer(Protocol):
    def cancel(self) -> None: ...


class Clock:
    def __init__(self) -> None:
        self.now: Callable[[], float] = time.monotonic

    def call_at(self, when: float, callback: Callable[[], object]) -> Timer:
        return asyncio.get_running_loop().call_later(when - self.now() + SLACK, callback)


CLOCK = Clock()
