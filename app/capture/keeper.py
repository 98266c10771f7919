"""Keeps the server's streams that failed or needed a repair. No stream ever waits for it."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from app.capture.folder import file_name, store
from app.capture.format import lines_of
from app.capture.recording import Recording
from app.capture.redaction import redacted
from app.observability.log import log
from app.settings.capture import CaptureSettings

MAX_HELD_BYTES = 4 * 2**20
MAX_WAITING = 32


class Keeper(Protocol):
    max_bytes: float  # To hold of one stream.

    def offer(self, recording: Recording, request_id: str, attempt: int) -> str | None:
        """Called at the end of each attempt that had a reply. Returns where it is kept, if it is."""


class FolderKeeper:
    max_bytes: float = MAX_HELD_BYTES
    # All keepers share these, since a reload makes a new one. At exit, the thread first does what is waiting.
    _thread = ThreadPoolExecutor(1, "capture")
    _places = threading.Semaphore(MAX_WAITING)

    def __init__(self, folder: Path, settings: CaptureSettings) -> None:
        self._folder = folder
        self._settings = settings

    def offer(self, recording: Recording, request_id: str, attempt: int) -> str | None:
        if not recording.is_faulty:
            return None
        if not self._places.acquire(blocking=False):
            _warn(request_id, f"{MAX_WAITING} captures are waiting to be written")
            return None
        path = self._folder / file_name(request_id, attempt)
        self._thread.submit(self._keep, recording, path, request_id)
        return str(path)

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
