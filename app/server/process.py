"""Starts the server: in this process, or in several workers that share one socket."""

import gc
import multiprocessing
import os
import signal
import socket
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from functools import partial
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from types import FrameType

from app.observability import metrics
from app.observability.log import log, log_writer
from app.server.application import Gateway
from app.server.http.server import BACKLOG, Server
from app.server.open_files import raise_open_file_limit
from app.settings.root import Settings
from app.settings.server import ServerSettings

# Requests leave no cycles behind, and at Python's usual rate a long history is searched over and over.
GC_THRESHOLDS = (2000, 10, 100)
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def listen(server: ServerSettings) -> socket.socket:
    """Raises OSError."""
    return socket.create_server(
        (server.host, server.port),
        family=socket.AF_INET6 if ":" in server.host else socket.AF_INET,
        backlog=BACKLOG,
        dualstack_ipv6=server.host == "::" and socket.has_dualstack_ipv6(),
    )


def hold_stop_signals() -> None:
    """Until a server has its handlers. Meanwhile one would kill it or, as a container's PID 1, be lost."""
    signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)


def serve(settings: Settings, listener: socket.socket) -> None:
    raise_open_file_limit(settings.server.max_open_requests)
    workers = settings.server.workers
    with metrics.shared_between_workers() if workers > 1 else nullcontext():
        # Made before any fork, so that workers share its memory and a fault in it is not met over and over.
        app = Gateway(settings, lambda: not server.should_exit)
        server: Server = Server(app, lambda: settings.server)
        work = partial(_work, server, listener)
        gc.freeze()  # What start-up made lives for good, and need not be searched for garbage.
        gc.set_threshold(*GC_THRESHOLDS)
        if workers > 1:
            Supervisor(work, listener).run(workers)
        else:
            work()


def _work(server: Server, listener: socket.socket) -> None:
    for stop in STOP_SIGNALS:
        signal.signal(stop, server.handle_exit)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)
    server.run([listener])


class Supervisor:
    """Passes signals on to the workers, and replaces one that dies."""

    def __init__(self, work: Callable[[], None], listener: socket.socket) -> None:
        self._work = work
        self._listener = listener
        self._workers: list[BaseProcess] = []
        self._is_stopping = False

    def run(self, workers: int) -> None:
        for stop in STOP_SIGNALS:
            signal.signal(stop, self._stop)
        for _ in range(workers):
            self._start_worker()
        while self._workers:
            wait([worker.sentinel for worker in self._workers])
            for worker in [worker for worker in self._workers if not worker.is_alive()]:
                self._workers.remove(worker)
                metrics.forget_worker(worker.pid or 0)
                if not self._is_stopping:
                    log.error("worker_died", pid=worker.pid, exit_status=worker.exitcode)
                    time.sleep(0.5)  # One that dies at once must not take a whole core with it.
                    self._start_worker()

    def _start_worker(self) -> None:
        hold_stop_signals()
        if not self._is_stopping:
            self._workers.append(
                worker := multiprocessing.get_context("fork").Process(target=self._be_worker)
            )
            worker.start()
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOP_SIGNALS)

    def _be_worker(self) -> None:
        os.setpgid(0, 0)  # Else Ctrl-C would reach it twice, and the second one means "now".
        try:
            self._work()
        finally:
            log_writer().flush()  # A forked process runs no exit handlers.

    def _stop(self, number: int, frame: FrameType | None) -> None:
        self._is_stopping = True
        self._listener.close()
        for pid in filter(None, (worker.pid for worker in self._workers)):
            with suppress(ProcessLookupError):
                os.kill(pid, number)
