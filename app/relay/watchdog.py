"""The clocks of one request. A read only notes its time; one timer looks at them when one could be due."""

import asyncio
from math import inf
from time import monotonic
from types import TracebackType

from adapters.errors import GatewayError, UpstreamError, upstream_error
from app.apis.base import Writer
from app.observability.record import Record
from app.relay.client import Client
from app.settings.stream import StreamSettings

# How long usage or a filter's verdict may take to follow a finish.
GRACE = 1.0
# The event loop's timers round to milliseconds, and would else fire just before they are due.
SLACK = 0.002


class Watchdog:
    """Inside `with watchdog:`, a timeout or a call of `stop` raises its error from whatever is awaited."""

    def __init__(
        self, client: Client, record: Record, settings: StreamSettings, writer: Writer | None = None
    ) -> None:
        """With a `writer`, silences towards the client are filled."""
        self._client = client
        self._record = record
        self._settings = settings
        self._writer = writer
        self._total_timeout = settings.total_timeout
        self._deadline = monotonic() + settings.total_timeout
        self._last_byte = self._last_output = self._settled_at = inf
        self._timer: asyncio.TimerHandle | None = None
        self._task: asyncio.Task[object] | None = None
        self._cause: GatewayError | None = None
        self._stop: GatewayError | None = None

    def begin_attempt(self, settings: StreamSettings) -> None:
        self._settings = settings
        self._last_byte = self._last_output = monotonic()
        self._look()

    def end_attempt(self) -> None:
        now, record = monotonic(), self._record
        record.network_silence = max(record.network_silence, now - self._last_byte)
        record.content_silence = max(record.content_silence, now - self._last_output)
        self._last_byte = self._last_output = self._settled_at = inf

    def note_read(self, has_output: bool = False) -> None:
        now, record = monotonic(), self._record
        if now - self._last_byte > record.network_silence:
            record.network_silence = now - self._last_byte
        self._last_byte = now
        if has_output:
            if now - self._last_output > record.content_silence:
                record.content_silence = now - self._last_output
            self._last_output = now

    def note_settled(self, is_settled: bool) -> None:
        if not is_settled:
            self._settled_at = inf
        elif self._settled_at == inf:
            self._settled_at = monotonic()
            self._look()

    def note_written(self, now: float) -> None:
        """The time since the last read went to waiting for the client, and is not the upstream's silence."""
        waited, self._last_byte = now - self._last_byte, now
        self._last_output += waited
        self._settled_at += waited

    def stop(self, error: GatewayError) -> None:
        """End this attempt and any later one."""
        self._stop = self._stop or error
        self._interrupt(error)

    def close(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._stop = None

    def __enter__(self) -> None:
        if self._stop:
            raise self._stop
        self._task = asyncio.current_task()

    def __exit__(self, kind: type | None, error: BaseException | None, trace: TracebackType | None) -> None:
        task, cause, self._task, self._cause = self._task, self._cause, None, None
        if task and cause and not task.uncancel() and kind is asyncio.CancelledError:
            raise cause from None

    def _interrupt(self, error: GatewayError) -> None:
        if self._task and not self._cause:
            self._cause = error
            self._task.cancel()

    def _look(self) -> None:
        if self._timer:
            self._timer.cancel()
        if (now := monotonic()) >= self._deadline:
            self.stop(_timeout("total", f"the answer took longer than {self._total_timeout:g} s"))
            return
        due = min(self._check_upstream(now), self._deadline)
        if self._writer:
            due = min(due, self._client.fill_silence(now, self._settings, self._writer))
        self._timer = asyncio.get_running_loop().call_later(due - now + SLACK, self._look)

    def _check_upstream(self, now: float) -> float:
        """Returns when to check again."""
        network, content = self._settings.network_timeout, self._settings.content_timeout
        silent_at = min(self._last_byte + network, self._settled_at + GRACE)
        if self._client.unsent:  # The upstream's clocks stand still while the client is behind.
            return now + min(network, content, GRACE)
        if now >= silent_at:
            self._interrupt(_timeout("network", f"nothing came for {network:g} s"))
        elif now >= self._last_output + content:
            self._interrupt(_timeout("content", f"no model output came for {content:g} s"))
        else:
            return min(silent_at, self._last_output + content)
        return now + GRACE


def _timeout(clock: str, message: str) -> UpstreamError:
    message = f"{message} (`{clock}_timeout`)"
    return upstream_error(f"upstream_{clock}_timeout", message, status=504, transient=clock != "total")
