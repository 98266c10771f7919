"""Keeps the server's streams that failed or needed a repair. No stream ever waits for it."""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from adapters.errors import GatewayError, UpstreamError
from app.capture.folder import file_name, store
from app.capture.format import lines_of
from app.capture.recording import Recording
from app.capture.redaction import redacted
from app.observability.log import log
from app.observability.record import Record
from app.repairs import Repairs
from app.settings.capture import CaptureSettings

MAX_HELD_BYTES = 4 * 2**20
MAX_WAITING = 32


class Keeper(Protocol):
    max_bytes: float  # To hold of one stream.

    def offer(self, recording: Recording, record: Record, is_faulty: bool) -> None:
        """Called at the end of each attempt that had a reply."""


@contextmanager
def offered(recording: Recording, keeper: Keeper, repairs: Repairs, record: Record) -> Iterator[None]:
    """Around the reading of a reply. A client that leaves, or a shutdown, is no fault of the stream."""
    cause, has_failed = None, False
    try:
        yield
    except Exception as error:
        cause = recording.cause_of(error) if isinstance(error, GatewayError) else None
        has_failed = isinstance(error, UpstreamError) or not isinstance(error, GatewayError)
        raise
    finally:
        recording.finish(cause, repairs.counts)
        keeper.offer(recording, record, is_faulty=has_failed or bool(repairs.counts))


class FolderKeeper:
    max_bytes: float = MAX_HELD_BYTES

    def __init__(self, folder: Path, settings: CaptureSettings) -> None:
        self._folder = folder
        self._settings = settings
        self._thread = ThreadPoolExecutor(1, "capture")  # At exit, it first does what is waiting.
        self._places = threading.Semaphore(MAX_WAITING)

    def offer(self, recording: Recording, record: Record, is_faulty: bool) -> None:
        if not is_faulty:
            return
        if not self._places.acquire(blocking=False):
            _warn(record.id, f"{MAX_WAITING} captures are waiting to be written")
            return
        path = self._folder / file_name(record.id, record.attempts)
        record.capture = str(path)
        self._thread.submit(self._keep, recording, path, record.id)

    def _keep(self, recording: Recording, path: Path, request_id: str) -> None:
        try:
            capture = recording.capture()
            if self._settings.redact:
                capture = redacted(capture, _give_way)
            store(path, b"".join(lines_of(capture)), self._settings.max_bytes)
        except Exception as error:  # The text of any but an OSError may quote the stream.
            _warn(request_id, error.strerror if isinstance(error, OSError) else type(error).__name__)
        finally:
            self._places.release()


def _give_way() -> None:
    """Else the event loop would wait 5 ms for the interpreter's lock after each of its system calls."""
    time.sleep(0)


def _warn(request_id: str, reason: str | None) -> None:
    log.warning("capture_not_kept", of_request=request_id, reason=reason)
