"""The store's schema, as the changes that lead to it. A store's version is the number of its last change.

`N-name.sql` takes SQLite to version N, and `N-name.lua`, if there is data to convert, does so for Valkey.
Once a migration is released, it never changes.

In a rolling upgrade the release before still uses the store, so a migration should only add. One that cannot
raises the version that a gateway needs: SQLite's `user_version`, and Valkey's key `schema`.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

from app.store.base import UnusableStoreError

FOLDER = Path(__file__).parent


def _numbered(suffix: str) -> list[tuple[int, Path]]:
    return sorted((int(path.name.partition("-")[0]), path) for path in FOLDER.glob(f"*{suffix}"))


def latest_version() -> int:
    return _numbered(".sql")[-1][0]


def statements_after(version: int) -> Iterator[str]:
    """One by one, since `executescript` would end the transaction that makes them all or nothing."""
    statement = ""
    for number, path in _numbered(".sql"):
        for line in path.read_text().splitlines(keepends=True) if number > version else ():
            if sqlite3.complete_statement(statement := statement + line):
                yield statement
                statement = ""


def scripts() -> list[tuple[int, str]]:
    return [(number, path.read_text()) for number, path in _numbered(".lua")]


def newer_schema(version: object) -> UnusableStoreError:
    return UnusableStoreError(
        f"the store has schema version {version}, and this ssegate knows only {latest_version()}. "
        "Upgrade ssegate, or give it a store of its own."
    )
