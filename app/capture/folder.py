"""The folder of the server's captures, which all workers and replicas that share it keep under one cap."""

import fcntl
import os
import re
import time
from pathlib import Path

# Each write lists the folder, so a flood of small captures must not make it long.
MAX_FILES = 2000
OWN_NAME = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]+-\d+\.jsonl(\.part)?")


def file_name(request_id: str, attempt: int) -> str:
    return f"{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}-{request_id}-{attempt}.jsonl"


def write_private(path: Path, content: bytes) -> None:
    with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)


def store(path: Path, content: bytes, max_bytes: int) -> None:
    """The oldest captures make room. Other files are neither counted nor touched. Raises OSError."""
    if len(content) > max_bytes:
        raise OSError(0, "it is larger than `capture.max_bytes`")
    path.parent.mkdir(0o700, parents=True, exist_ok=True)
    unfinished = path.with_name(f"{path.name}.part")
    lock = os.open(path.parent, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        _shrink(path.parent, max_bytes - len(content))
        write_private(unfinished, content)
        unfinished.rename(path)
    finally:
        os.close(lock)
        unfinished.unlink(missing_ok=True)


def _shrink(folder: Path, room: int) -> None:
    files = [(path.stat(), path) for path in folder.iterdir() if OWN_NAME.fullmatch(path.name)]
    files.sort(key=lambda file: file[0].st_mtime_ns, reverse=True)
    for count, (status, path) in enumerate(files, 1):
        room -= status.st_size
        if room < 0 or count >= MAX_FILES:
            path.unlink(missing_ok=True)
