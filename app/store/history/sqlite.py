"""The history in SQLite. The Lua scripts beside this follow the same rules."""

from sqlite3 import Connection

from msgspec import json
from msgspec.structs import astuple

from app.store.history.model import (
    FORGET_WORKER_AFTER,
    SLOTS_KEPT,
    STATUS_HOLDS,
    TRIM_AT_MOST,
    Batch,
    Search,
    Slot,
)
from app.store.room import spare_bytes

ADD_COUNT = "INSERT INTO traffic VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE SET count = count + excluded.count"
TRIM = "DELETE FROM history WHERE position IN (SELECT position FROM history ORDER BY position LIMIT ?)"


def save(database: Connection, now: float, batch: Batch) -> None:
    row = database.execute("SELECT last_batch FROM statuses WHERE worker = ?", (batch.worker,)).fetchone()
    if not row:
        database.execute("DELETE FROM statuses WHERE seen < ?", (now - FORGET_WORKER_AFTER,))
    elif batch.number <= row[0]:
        return
    database.execute(
        "REPLACE INTO statuses VALUES (?, ?, ?, ?)", (batch.worker, batch.number, now, batch.status)
    )
    for slot in batch.slots:
        database.executemany(ADD_COUNT, [(slot.width, slot.start, *count) for count in slot.counts.items()])
        oldest = slot.start - SLOTS_KEPT * slot.width
        database.execute("DELETE FROM traffic WHERE width = ? AND start < ?", (slot.width, oldest))
    if batch.entries:
        _add_entries(database, batch)


def _add_entries(database: Connection, batch: Batch) -> None:
    [size] = database.execute("SELECT total FROM history_size").fetchone()  # To count the rows is slow.
    has_room = spare_bytes(database) > sum(len(entry.line) for entry in batch.entries)
    keep = batch.keep if has_room else min(batch.keep, size)
    insert = "INSERT OR IGNORE INTO history VALUES (?, ?, ?)"
    size += database.executemany(insert, map(astuple, batch.entries)).rowcount
    if size > keep:
        size -= database.execute(TRIM, (min(size - keep, len(batch.entries) + TRIM_AT_MOST),)).rowcount
    database.execute("UPDATE history_size SET total = ?", (size,))


def search(database: Connection, now: float, search: Search) -> list[tuple[int, str]]:
    """Positions and lines."""
    conditions = "position < ?" + " AND instr(labels, ?)" * len(search.texts)
    query = f"SELECT position, line FROM history WHERE {conditions} ORDER BY position DESC LIMIT ?"
    return database.execute(query, (search.before, *search.texts, search.limit)).fetchall()


def traffic(database: Connection, now: float, width: int, starts: range) -> list[Slot]:
    query = "SELECT json_group_object(name, count) FROM traffic WHERE width = ? AND start = ?"
    found = ((start, database.execute(query, (width, start)).fetchone()[0]) for start in starts)
    return [Slot(width, start, json.decode(counts)) for start, counts in found]


def statuses(database: Connection, now: float) -> list[str]:
    query = "SELECT status FROM statuses WHERE seen > ? AND status != ''"
    return [status for (status,) in database.execute(query, (now - STATUS_HOLDS,))]
