"""The timeouts of one attempt. A read only notes its time, and one timer checks when a timeout is due."""

from collections.abc import Callable
from math import inf

from adapters.errors import GatewayError
from app.errors import UpstreamTimeoutError
from app.relay.clock import Clock, Timer
from app.settings.stream import StreamSettings

# How long usage or a filter's verdict may take to follow a finish.
GRACE = 1.0


class Deadline:
    """`total_timeout`, which runs over all the attempts of a request."""

    __slots__ = ("at", "seconds")

    def __init__(self, seconds: float, now: float) -> None:
        self.at = now + seconds
        self.seconds = seconds

    def error(self) -> UpstreamTimeoutError:
        return UpstreamTimeoutError("total", f"the answer took longer than {self.seconds:g} s")


class Deadlines:
    def __init__(
        self, settings: StreamSettings, total: Deadline, expire: Callable[[GatewayError], None], clock: Clock
    ) -> None:
        self.started = self._last_byte = self._last_output = clock.now()
        self.first_output: float | None = None
        self.network_silence = self.content_silence = 0.0  # The longest so far.
        self._settings = settings
        self._total = total
        self._expire = expire
        self._clock = clock
        self._settled_at = inf
        self._is_paused = False
        self._timer: Timer | None = None
        self._check()

    def note_read(self, has_output: bool = False) -> None:
        now = self._clock.now()
        if now - self._last_byte > self.network_silence:
            self.network_silence = now - self._last_byte
        self._last_byte = now
        if has_output:
            if now - self._last_output > self.content_silence:
                self.content_silence = now - self._last_output
            self._last_output = now
            if self.first_output is None:
                self.first_output = now

    def note_settled(self, is_settled: bool) -> None:
        """A settled answer is whole, so what may still follow it gets only a short wait."""
        if not is_settled:
            self._settled_at = inf
        elif self._settled_at == inf:
            self._settled_at = self._clock.now()
            self._check()

    def pause(self) -> None:
        """A wait for a slow client is not the upstream's silence. It counts towards the total alone."""
        self._is_paused = True

    def resume(self) -> None:
        waited, self._is_paused = self._clock.now() - self._last_byte, False
        self._last_byte += waited
        self._last_output += waited
        self._settled_at += waited

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._is_paused:
            now = self._clock.now()
            self.network_silence = max(self.network_silence, now - self._last_byte)
            self.content_silence = max(self.content_silence, now - self._last_output)

    def _check(self) -> None:
        if self._timer:
            self._timer.cancel()
        now, settings = self._clock.now(), self._settings
        network, content = settings.network_timeout, settings.content_timeout
        first = inf if self.first_output is not None else settings.first_output_timeout or inf
        silent_at = min(self._last_byte + network, self._settled_at + GRACE)
        if now >= self._total.at:
            error = self._total.error()
            # Any client can outlast the total, by reading slowly or by asking for a long answer.
            was_writing = self._last_output > (self.started + now) / 2
            began_late = now - self.started < self._total.seconds / 2  # Earlier attempts took its time.
            error.blames_request = self._is_paused or was_writing or began_late
            self._expire(error)
        elif self._is_paused:
            self._check_at(now + min(network, content, GRACE))
        elif now >= silent_at:
            self._expire(UpstreamTimeoutError("network", f"nothing came for {network:g} s"))
        elif now >= self.started + first:
            self._expire(UpstreamTimeoutError("first_output", f"no model output came within {first:g} s"))
        elif now >= self._last_output + content:
            self._expire(UpstreamTimeoutError("content", f"no model output came for {content:g} s"))
        else:
            self._check_at(min(silent_at, self.started + first, self._last_output + content))

    def _check_at(self, when: float) -> None:
        self._timer = self._clock.call_at(min(when, self._total.at), self._check)
