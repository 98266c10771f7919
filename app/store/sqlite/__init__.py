"""The embedded store: a file that the workers of one machine share, or one worker's memory."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from app.store.answers import Opening, Page, Receipt, Terms, Update
from app.store.base import SCHEMA_VERSION, TIMEOUT, StoreError, UnusableStoreError, newer_schema
from app.store.counts import Report, Spend, Standing
from app.store.sqlite import answers, counts

Result = TypeVar("Result")

APPLICATION_ID = int.from_bytes(b"sseg")
LASTING_FAULTS = ("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_CORRUPT")


class SqliteStore:
    """All work on the database is done in one thread, so that the event loop never waits for a disk."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._thread = ThreadPoolExecutor(1, "store")
        self._database: sqlite3.Connection | None = None

    async def check(self) -> None:
        await self._call(lambda database, now: None)

    async def report(self, report: Report) -> Sequence[Standing]:
        return await self._call(counts.report, report)

    async def spend(self, period: str) -> Sequence[Spend]:
        return await self._call(counts.spend, period)

    async def spent(self, period: str, client: str) -> int:
        return await self._call(counts.spent, period, client)

    async def begin_answer(self, opening: Opening, terms: Terms) -> tuple[str, bool]:
        return await self._call(answers.begin, opening, terms)

    async def save_answers(self, updates: Sequence[Update], terms: Terms) -> Sequence[Receipt]:
        return await self._call(answers.save, updates, terms)

    async def read_answers(self, places: Sequence[tuple[str, int]]) -> Sequence[Page]:
        return await self._call(answers.read, places)

    async def cancel_answer(self, answer: str) -> None:
        await self._call(answers.cancel, answer)

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()

    async def _call(self, step: Callable[..., Result], *arguments: Any) -> Result:
        try:
            async with asyncio.timeout(TIMEOUT):
                return await asyncio.wrap_future(self._thread.submit(self._transact, step, arguments))
        except TimeoutError:
            raise StoreError(f"SQLite did not answer within {TIMEOUT} s.") from None
        except OSError as error:
            raise UnusableStoreError(f"{self._path} cannot be opened: {error.strerror}.") from None
        except sqlite3.Error as error:
            is_lasting = getattr(error, "sqlite_errorname", "").startswith(LASTING_FAULTS)
            raise (UnusableStoreError if is_lasting else StoreError)(f"{self._path}: {error}.") from None

    def _transact(self, step: Callable[..., Result], arguments: tuple[Any, ...]) -> Result:
        database = self._database = self._database or _connect(self._path)
        with database:
            database.execute("BEGIN IMMEDIATE")
            _check_version(database)  # Each time, since a newer ssegate may share the file.
            return step(database, time.time(), *arguments)

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()


def _connect(path: Path | None) -> sqlite3.Connection:
    if path:
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # It may come to hold answers.
    database = sqlite3.connect(os.path.abspath(path) if path else ":memory:", TIMEOUT, isolation_level=None)
    try:
        _check_owner(database, path)
        database.execute("PRAGMA auto_vacuum = FULL")  # Expired answers give their space back.
        _use_wal(database)
        database.execute("PRAGMA journal_size_limit = 8388608")
        database.execute("PRAGMA synchronous = NORMAL")  # A commit survives the process without an fsync.
        with database:
            database.execute("BEGIN IMMEDIATE")
            if not _check_version(database):
                for statement in counts.SCHEMA + answers.SCHEMA:
                    database.execute(statement)
                database.execute(f"PRAGMA application_id = {APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    except BaseException:
        database.close()
        raise
    return database


def _use_wal(database: sqlite3.Connection) -> None:
    """If two processes switch a new file over at once, SQLite fails one of them without its usual wait."""
    give_up = time.monotonic() + TIMEOUT
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > give_up:
                raise
            time.sleep(0.005)


def _check_owner(database: sqlite3.Connection, path: Path | None) -> None:
    query = "SELECT application_id, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id"
    owner, tables = database.execute(query).fetchone()
    if tables and owner != APPLICATION_ID:
        raise UnusableStoreError(f"{path} is another program's database. Name a new file in `store.path`.")


def _check_version(database: sqlite3.Connection) -> int:
    """0 for an empty database."""
    version: int = database.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise newer_schema(version)
    return version
