"""A clock that a test sets."""

from dataclasses import dataclass

from app.relay.clock import Clock


@dataclass
class Timer:
    when: float
    callback: object

    def cancel(self):
        self.callback = None


class SetClock(Clock):
    def __init__(self):
        self._now = 0.0
        self._timers = []

    def now(self):
        return self._now

    @property
    def timers(self):
        return [timer for timer in self._timers if timer.callback]

    def call_at(self, when, callback):
        self._timers.append(timer := Timer(when, callback))
        return timer

    def advance_to(self, moment):
        while due := [timer for timer in self.timers if timer.when <= moment]:
            timer = min(due, key=lambda timer: timer.when)
            self._now, callback = max(self._now, timer.when), timer.callback
            timer.cancel()
            callback()
        self._now = moment
