"""Writes log lines from a thread, so that a log which is stalled or broken never holds up a request."""

import fcntl
import os
import select
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from queue import SimpleQueue

MAX_WAITING_LINES = 10_000
# Lines are gathered for this long, since to wake the thread for each would cost more than to write it.
GATHER = 0.05
LINES_PER_TURN = 200
FLUSH_TIMEOUT = 2.0


class LogWriter:
    """Lines that find the queue full, or that cannot be written, are dropped and counted."""

    def __init__(self, descriptor: int, report_drops: Callable[[int], object]) -> None:
        """`report_drops` is told how many lines were lost, once the log takes lines again."""
        self._descriptor = descriptor
        self._report_drops = report_drops
        self._start()
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        """A forked worker has no thread yet, and the lines that wait are its parent's to write."""
        self._queue: SimpleQueue[bytes | threading.Event] = SimpleQueue()
        self._refused = self._failed = self._reported = 0
        self._is_mid_line = False
        # The thread inherits this mask. Else it would receive the signals that the main thread holds back.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        threading.Thread(target=self._run, name="log", daemon=True).start()
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    @property
    def dropped(self) -> int:
        return self._refused + self._failed

    def write(self, line: bytes) -> None:
        if self._queue.qsize() < MAX_WAITING_LINES:
            self._queue.put(line)
        else:
            self._refused += 1

    debug = info = warning = error = critical = write  # structlog calls the method of a line's level.

    def flush(self) -> None:
        """Waits for the lines so far, but not for ever."""
        self._queue.put(done := threading.Event())
        done.wait(FLUSH_TIMEOUT)

    def _run(self) -> None:
        while True:
            items = [self._queue.get()]
            if isinstance(items[0], bytes) and self._queue.qsize() < LINES_PER_TURN:
                time.sleep(GATHER)
            items += [self._queue.get() for _ in range(min(self._queue.qsize(), LINES_PER_TURN))]
            with self._turn():
                for piece in _in_pieces([item for item in items if isinstance(item, bytes)]):
                    self._send(piece)
            for item in items:
                if isinstance(item, threading.Event):
                    item.set()

    def _send(self, lines: bytes) -> None:
        try:
            if self._is_mid_line:  # The disk filled up within a line, which must not spoil the next.
                self._write_some(b"\n")
            while lines:
                lines = self._write_some(lines)
        except OSError:
            self._failed += lines.count(b"\n")
        else:
            if (unreported := self.dropped - self._reported) and self._queue.qsize() < MAX_WAITING_LINES / 2:
                self._reported += unreported
                self._report_drops(unreported)

    def _write_some(self, data: bytes) -> bytes:
        """Returns the rest."""
        while True:
            try:
                count = os.write(self._descriptor, data)
            except BlockingIOError:  # Whoever shares the descriptor has made it non-blocking.
                select.select([], [self._descriptor], [])
            else:
                self._is_mid_line = not data[:count].endswith(b"\n")
                return data[count:]

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """A line that is too long for one piece would otherwise be mixed with those of other workers."""
        with suppress(OSError):
            fcntl.lockf(self._descriptor, fcntl.LOCK_EX)
        try:
            yield
        finally:
            with suppress(OSError):
                fcntl.lockf(self._descriptor, fcntl.LOCK_UN)


def _in_pieces(lines: list[bytes]) -> Iterator[bytes]:
    """A pipe takes such a piece whole or not at all, so that even a killed worker leaves no half line."""
    piece = b""
    for line in lines:
        if piece and len(piece) + len(line) >= select.PIPE_BUF:
            yield piece
            piece = b""
        piece += line + b"\n"
    if piece:
        yield piece
