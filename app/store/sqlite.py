"""The embedded store: a file that the workers of one machine share, or one worker's memory."""

import asyncio
import os
import sqlite3
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from app.store import migrations
from app.store.base import TIMEOUT, Given, Result, Step, StoreError, UnusableStoreError, bad_data

Work = Callable[[sqlite3.Connection], Result]

APPLICATION_ID = int.from_bytes(b"sseg")
LASTING_FAULTS = ("SQLITE_NOTADB", "SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_CORRUPT")
SLOW_TIMEOUT = 60


class SqliteStore:
    """All work on the database is done in threads, so that the event loop never waits for a disk."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._version = migrations.latest_version()
        self._thread = ThreadPoolExecutor(1, "store")
        self._slow_threads = ThreadPoolExecutor(2, "store-reader")
        self._database: sqlite3.Connection | None = None
        # Of the file that was opened last, and of its write-ahead log.
        self._inode: int | None = None
        self._logs_inode: int | None = None

    async def check(self) -> None:
        await self._run(self._thread, TIMEOUT, partial(self._write, lambda database: None))

    async def take(self, step: Step[Given, Result], /, *given: Given.args, **named: Given.kwargs) -> Result:
        def work(database: sqlite3.Connection) -> Result:
            return step.on_sqlite(database, time.time(), *given, **named)

        if not (step.is_slow and self._path):
            return await self._run(self._thread, TIMEOUT, partial(self._write, work))
        await self._run(self._thread, SLOW_TIMEOUT, self._connected)
        return await self._run(self._slow_threads, SLOW_TIMEOUT, partial(self._read, work))

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._disconnect))
        self._thread.shutdown()
        self._slow_threads.shutdown(wait=False, cancel_futures=True)

    async def _run(self, threads: ThreadPoolExecutor, seconds: float, do: Callable[[], Result]) -> Result:
        try:
            async with asyncio.timeout(seconds):
                return await asyncio.wrap_future(threads.submit(do))
        except StoreError:
            raise
        except TimeoutError:
            raise StoreError(f"SQLite did not answer within {seconds} s.") from None
        except OSError as error:
            raise UnusableStoreError(f"{self._path} cannot be opened: {error.strerror}.") from None
        except sqlite3.Error as error:
            is_lasting = getattr(error, "sqlite_errorname", "").startswith(LASTING_FAULTS)
            raise (UnusableStoreError if is_lasting else StoreError)(f"{self._path}: {error}.") from None
        except Exception as error:
            raise bad_data(error) from error

    def _write(self, work: Work[Result]) -> Result:
        with self._connected() as database:
            database.execute("BEGIN IMMEDIATE")
            self._check_version(database)  # Each time, since a newer ssegate may share the file.
            return work(database)

    def _read(self, work: Work[Result]) -> Result:
        """On a connection of its own, which sees one moment of the file and takes no lock from writers."""
        address = f"{Path(os.path.abspath(self._path or '')).as_uri()}?mode=ro"
        with closing(sqlite3.connect(address, timeout=TIMEOUT, isolation_level=None, uri=True)) as database:
            database.execute("PRAGMA temp_store = MEMORY")  # A container may have no folder to sort in.
            database.execute("BEGIN")
            self._check_version(database)
            return work(database)

    def _connected(self) -> sqlite3.Connection:
        if self._path and self._inode and self._inode != _inode_of(self._path):
            self._let_go(self._path)  # SQLite would go on writing to a file that no longer has a name.
        if not self._database:
            database = _connect(self._path)
            try:
                with database:
                    database.execute("BEGIN IMMEDIATE")
                    self._migrate(database)
                if self._path:
                    self._inode, self._logs_inode = _inode_of(self._path), _inode_of(f"{self._path}-wal")
            except BaseException:
                database.close()
                raise
            self._database = database
        return self._database

    def _let_go(self, path: Path) -> None:
        """Disconnects from a file that was removed, once another can safely take its place."""
        if not path.exists():  # It is not made anew, since every budget would begin again.
            raise StoreError(f"{path} was removed. Put it back, or create it empty to begin anew.")
        if self._database and path.stat().st_size and self._logs_inode == _inode_of(f"{path}-wal"):
            # SQLite would apply the old file's log to the new file, and so corrupt it.
            raise StoreError(
                f"{path} was replaced. Remove {path}-wal and {path}-shm, which are the old file's."
            )
        self._disconnect()

    def _check_version(self, database: sqlite3.Connection) -> int:
        """Returns the version that a gateway needs to use the file, which is 0 for an empty one."""
        needed: int = database.execute("PRAGMA user_version").fetchone()[0]
        if needed > self._version:
            raise migrations.newer_schema(needed)
        return needed

    def _migrate(self, database: sqlite3.Connection) -> None:
        version = self._check_version(database)
        if database.execute("SELECT 1 FROM sqlite_master WHERE name = 'migrated'").fetchone():
            version = database.execute("SELECT version FROM migrated").fetchone()[0]
        if version < self._version:
            for statement in migrations.statements_after(version):
                database.execute(statement)
            database.execute("UPDATE migrated SET version = ?", (self._version,))
            database.execute(f"PRAGMA application_id = {APPLICATION_ID}")

    def _disconnect(self) -> None:
        if self._database:
            self._database.close()
            self._database = None


def _inode_of(path: Path | str) -> int | None:
    try:
        return os.stat(path).st_ino
    except FileNotFoundError:
        return None


def _connect(path: Path | None) -> sqlite3.Connection:
    if path:
        with suppress(FileExistsError):
            path.touch(0o600, exist_ok=False)  # It may come to hold answers.
    database = sqlite3.connect(
        os.path.abspath(path) if path else ":memory:", timeout=TIMEOUT, isolation_level=None
    )
    try:
        _check_owner(database, path)
        database.execute("PRAGMA auto_vacuum = FULL")  # Expired answers give their space back.
        _use_wal(database)
        database.execute("PRAGMA journal_size_limit = 8388608")
        database.execute("PRAGMA synchronous = NORMAL")  # A commit survives the process without an fsync.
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
