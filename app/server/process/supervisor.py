"""The parent of several workers. It passes on signals and new settings, and replaces a worker that dies."""

import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from types import FrameType

from app.observability import metrics
from app.observability.log import log, log_writer
from app.server.process.mailbox import Mailbox
from app.server.process.reload import POLL_INTERVAL, Reloader
from app.settings.root import Settings

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def hold_stop_signals() -> None:
    """Blocks SIGINT and SIGTERM until the server has set its handlers.

    Without those, a signal would kill the process or, for a container's PID 1, be ignored.
    """
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


class Supervisor:
    def __init__(
        self,
        work: Callable[[], None],
        listener: socket.socket,
        reloader: Reloader,
        mailbox: Mailbox[Settings],
    ) -> None:
        self._work = work
        self._listener = listener
        self._reloader = reloader
        self._mailbox = mailbox
        self._workers: list[BaseProcess] = []
        self._is_stopping = False
        self._has_hangup = False

    def run(self, workers: int) -> None:
        for stop in STOP_SIGNALS:
            signal.signal(stop, self._stop)
        signal.signal(signal.SIGHUP, self._note_hangup)
        for _ in range(workers):
            self._start_worker()
        while self._workers:
            wait([worker.sentinel for worker in self._workers], POLL_INTERVAL)
            self._reload()
            self._replace_dead_workers()
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # At exit, Python puts the default in a handler's place.

    def _reload(self) -> None:
        if is_forced := self._has_hangup:
            self._has_hangup = False  # Before the files are read, so that a later signal is not lost.
        if self._reloader.poll(is_forced, self._mailbox):
            self._signal_workers(signal.SIGHUP)

    def _replace_dead_workers(self) -> None:
        for worker in [worker for worker in self._workers if not worker.is_alive()]:
            self._workers.remove(worker)
            metrics.forget_worker(worker.pid or 0)
            if not self._is_stopping:
                log.error("worker_died", pid=worker.pid, exit_status=worker.exitcode)
                time.sleep(0.5)  # Else a worker that dies at once would be restarted in a busy loop.
                self._start_worker()

    def _start_worker(self) -> None:
        hold_stop_signals()
        if not self._is_stopping:
            worker = multiprocessing.get_context("fork").Process(target=self._be_worker)
            self._workers.append(worker)
            worker.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _be_worker(self) -> None:
        os.setpgid(0, 0)  # Else Ctrl-C would reach it twice, and the second one means "now".
        try:
            self._work()
        finally:
            log_writer().flush()  # A forked process runs no exit handlers.

    def _note_hangup(self, number: int, frame: FrameType | None) -> None:
        self._has_hangup = True

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self._is_stopping = True
        self._listener.close()
        self._signal_workers(number)

    def _signal_workers(self, number: int) -> None:
        for pid in filter(None, (worker.pid for worker in self._workers)):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
