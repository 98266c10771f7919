"""An event loop with no I/O and no waiting: its time jumps to the next timer."""

import asyncio
import heapq
import math
from collections import deque
from concurrent.futures import Executor, Future
from contextvars import copy_context
from itertools import count

# Every timer is put off to a whole tick, as if the loop were busy. So many events fall on one instant.
TICK = 0.125


class Call:
    __slots__ = ("arguments", "callback", "context")

    def __init__(self, callback, arguments, context):
        self.callback, self.arguments, self.context = callback, arguments, context or copy_context()

    def cancel(self):
        self.callback = self.arguments = None


class NoThread(Executor):
    """It does a thread's work at once, so that a seed alone decides the order of things."""

    def __init__(self, *_):
        pass

    def submit(self, work, *arguments):
        future = Future()
        try:
            future.set_result(work(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future


class Loop(asyncio.AbstractEventLoop):
    def __init__(self, chance):
        """`chance` orders the timers of one instant, and spreads them over a few turns."""
        self.now = 0.0
        self.tasks = []
        self.failures = []  # Exceptions that nothing caught.
        self._chance = chance
        self._ready = deque()
        self._timers = []
        self._order = count()

    def time(self):
        return self.now

    def call_soon(self, callback, *arguments, context=None):
        self._ready.append(call := Call(callback, arguments, context))
        return call

    def call_at(self, when, callback, *arguments, context=None):
        call, when = Call(callback, arguments, context), max(math.ceil(when / TICK) * TICK, self.now)
        heapq.heappush(self._timers, (when, self._chance.random(), next(self._order), call))
        return call

    def call_later(self, delay, callback, *arguments, context=None):
        return self.call_at(self.now + delay, callback, *arguments, context=context)

    def create_future(self):
        return asyncio.Future(loop=self)

    def create_task(self, coroutine, **options):
        self.tasks.append(task := asyncio.Task(coroutine, loop=self, **options))
        return task

    def call_soon_threadsafe(self, callback, *arguments, context=None):
        """A thread reports at once, or a tick later."""
        return self.call_later(self._chance.choice((0, 0, TICK)), callback, *arguments, context=context)

    def run_in_executor(self, _, work, *arguments):
        return asyncio.wrap_future(NoThread().submit(work, *arguments), loop=self)

    def get_debug(self):
        return False

    def is_running(self):
        return True

    def is_closed(self):
        return False

    def call_exception_handler(self, context):
        self.failures.append(context.get("exception") or context["message"])

    @property
    def timers(self):
        return [call.callback for *_, call in self._timers if call.callback]

    def run(self, is_done, until):
        """Runs to the end of the instant at which `is_done()` holds, or to the time `until`."""
        ready, timers, turns = self._ready, self._timers, 0
        asyncio._set_running_loop(self)
        try:
            while True:
                while timers and not timers[0][3].callback:
                    heapq.heappop(timers)
                if not ready and not (timers and timers[0][0] <= self.now):
                    if is_done() or not timers:
                        return
                    if timers[0][0] > until:
                        self.now = until
                        return
                    self.now, turns = timers[0][0], 0
                while timers and timers[0][0] <= self.now and self._chance.random() < 0.8:
                    ready.append(heapq.heappop(timers)[3])
                for _ in range(len(ready)):
                    if (call := ready.popleft()).callback:
                        call.context.run(call.callback, *call.arguments)
                turns += 1
                assert turns < 100_000, "the loop spins, and no time passes"
        finally:
            asyncio._set_running_loop(None)
