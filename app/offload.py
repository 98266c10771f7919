"""Reads and translates large requests in a thread, so that the streams beside them need not wait.

Python runs one thread at a time, so this saves no work: it lets the event loop cut in.
"""

import asyncio
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import TypeVar, TypeVarTuple

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

LARGE_BODY_BYTES = 256 * 1024  # A smaller one takes a few milliseconds at most.
# While the thread works, the event loop waits this long for the GIL after each socket read. Python's default
# of 5 ms would stall the open streams.
SWITCH_INTERVAL = 0.0001


async def offload(work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """`work` must not touch the event loop, or change anything that other requests use."""
    return await asyncio.get_running_loop().run_in_executor(_helper(), work, *arguments)


async def offload_if(is_large: bool, work: Callable[[*Arguments], Result], *arguments: *Arguments) -> Result:
    """Work on a small request is done at once, since the trip to the thread would cost more than the work."""
    return await offload(work, *arguments) if is_large else work(*arguments)


@cache
def _helper() -> ThreadPoolExecutor:
    """One thread, since each further one would compete with the loop. It starts when it is first needed."""
    sys.setswitchinterval(SWITCH_INTERVAL)
    return ThreadPoolExecutor(1, "large-requests")
