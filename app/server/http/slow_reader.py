"""Drops a client that has stopped reading."""

import asyncio
from collections.abc import Callable

from app.settings.server import ServerSettings

CHECKS = 4  # In one `client_read_timeout`.


class SlowReaderWatch:
    __slots__ = ("_limits", "_timer", "_transport")

    def __init__(self, transport: asyncio.Transport, limits: Callable[[], ServerSettings]) -> None:
        self._transport = transport
        self._limits = limits
        self._timer: asyncio.TimerHandle | None = None

    def start(self) -> None:
        """Begins the checks. They stop by themselves once the client has taken all that was written."""
        if not self._timer:
            self._check(0, 0)

    def stop(self) -> None:
        if self._timer:
            self._timer.cancel()

    def _check(self, unread_before: int, stalls: int) -> None:
        unread, self._timer = self._transport.get_write_buffer_size(), None
        stalls = stalls + 1 if unread == unread_before else 0
        if unread and stalls == CHECKS:
            self._transport.abort()  # `close` would wait for the client for ever.
        elif unread:
            step = self._limits().client_read_timeout / CHECKS
            self._timer = asyncio.get_running_loop().call_later(step, self._check, unread, stalls)
