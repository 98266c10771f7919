"""The files that settings come from. What was read is kept, so that a reload can tell what has changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

# For each file, its bytes, or the number of the error that reading it gave.
Contents = dict[Path, bytes | int]

# Validators read the files of keys, and pydantic-settings has no way to hand them anything.
_current: ContextVar["Files"] = ContextVar("files")


class Files:
    def __init__(self, known: Contents | None = None) -> None:
        """What is `known` is not read again."""
        self.contents: Contents = {}
        self._known = known or {}

    @contextmanager
    def in_use(self) -> Iterator[None]:
        token = _current.set(self)
        try:
            yield
        finally:
            _current.reset(token)

    def read(self, path: Path) -> bytes | int:
        if path not in self.contents:
            self.contents[path] = self._known[path] if path in self._known else _read(path)
        return self.contents[path]

    def on_disk(self) -> Contents:
        """The same files as they are now. Content is compared, since times and links can mislead."""
        return {path: old if _is_pipe(path) else _read(path) for path, old in self.contents.items()}


def read_text(path: Path) -> str:
    """Raises OSError or UnicodeError."""
    content = _current.get(Files()).read(path)
    if isinstance(content, int):
        raise OSError(content, os.strerror(content))
    return content.decode("utf-8-sig")


def _read(path: Path) -> bytes | int:
    try:
        return path.read_bytes()
    except OSError as error:
        return error.errno or 0


def _is_pipe(path: Path) -> bool:
    """Such as `--config <(decrypt config.toml)`, which can be read only once."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
