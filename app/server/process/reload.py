"""Applies new settings at SIGHUP or when their files change.

One process reads and validates them: the only worker, or else the supervisor. So workers never disagree, and
one that starts later gets the last good settings, whatever the files hold by then.
"""

import asyncio
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import time

from app.accounting.accounts import load_prices
from app.errors import InternalError
from app.history.status import Reload
from app.observability.log import log, set_log_format
from app.observability.process_metrics import ProcessMetrics
from app.server.application import Gateway
from app.server.process.mailbox import Mailbox
from app.settings.base import SettingsError
from app.settings.root import Settings
from app.settings.source import Source, Update

POLL_INTERVAL = 0.5


class Reloader:
    def __init__(self, source: Source, gateway: Gateway, metrics: ProcessMetrics) -> None:
        self._source = source
        self._gateway = gateway
        self._metrics = metrics

    async def watch(self) -> None:
        """Runs in the only worker."""
        with _hangups() as hangup:
            while True:
                with suppress(TimeoutError):
                    async with asyncio.timeout(POLL_INTERVAL if self._source.has_files else None):
                        await hangup.wait()
                is_forced = hangup.is_set()
                hangup.clear()
                with self._failure_reported():
                    if update := await asyncio.to_thread(self._source.poll, is_forced):
                        await _prepare(update.settings)
                        self._commit(update)

    def poll(self, is_forced: bool, mailbox: Mailbox[Settings]) -> bool:
        """Runs in the supervisor. Returns whether the mailbox has new settings for the workers."""
        with self._failure_reported():
            if update := self._source.poll(is_forced):
                self._commit(update)
                mailbox.post(update.settings)
                return True
        return False

    async def follow(self, mailbox: Mailbox[Settings]) -> None:
        """Runs in each of several workers. It reads the mailbox at once, in case a SIGHUP came before it."""
        with _hangups() as hangup:
            while True:
                hangup.clear()
                with self._failure_reported():
                    if (settings := mailbox.newest()) is not self._gateway.settings:
                        await _prepare(settings)
                        self._apply(settings)
                await hangup.wait()

    def _apply(self, settings: Settings) -> None:
        self._gateway.apply(settings)
        set_log_format(settings.server.log_format)
        self._metrics.last_reload_failed.set(0)

    def _commit(self, update: Update) -> None:
        self._apply(update.settings)
        old, self._source.settings = self._source.settings, update.settings
        self._metrics.reloads_ok.inc()
        self._gateway.worker.last_reload.post(Reload(time(), None, update.needs_restart))
        if update.needs_restart:
            log.warning("reloaded", needs_restart=update.needs_restart)
        else:
            log.info("reloaded")
        for note in update.settings.notes:
            if note not in old.notes:
                log.warning("settings_note", note=note)

    @contextmanager
    def _failure_reported(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Not even a bug may end the reloads. Its text could show a key.
            reason = str(error) if isinstance(error, SettingsError) else InternalError(error, "").place
            self._metrics.reloads_failed.inc()
            self._metrics.last_reload_failed.set(1)
            self._gateway.worker.last_reload.post(Reload(time(), reason))
            log.error("reload_failed", reason=reason)


async def _prepare(settings: Settings) -> None:
    """Settings that turn cost on need the table of prices, whose import would hold up every open stream."""
    await asyncio.to_thread(load_prices, settings)


@contextmanager
def _hangups() -> Iterator[asyncio.Event]:
    """With the loop's own `add_signal_handler`, SIGHUP would kill the process again once the loop closes."""
    loop, hangup = asyncio.get_running_loop(), asyncio.Event()
    signal.signal(signal.SIGHUP, lambda *_: loop.call_soon_threadsafe(hangup.set))
    try:
        yield hangup
    finally:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
