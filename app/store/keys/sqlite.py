"""Issued keys in SQLite. The Lua scripts beside this follow the same rules."""

from sqlite3 import Connection

from msgspec import json

from adapters.json_values import as_text
from app.store.keys.model import PAGE, Added, Changes, Key, Stored

UNCHANGED_AND_COUNT = """
    SELECT coalesce((SELECT max(version) FROM keys WHERE version <= ?), 0),
        coalesce((SELECT max(number) FROM keys), 0)
"""

_decode = json.Decoder(Key).decode


def add(database: Connection, now: float, key: Key) -> Added:
    if row := database.execute("SELECT record FROM keys WHERE digest = ?", (key.digest,)).fetchone():
        return "added" if _decode(row[0]).id == key.id else "digest_taken"
    if database.execute("SELECT 1 FROM keys WHERE holder = ?", (key.holder,)).fetchone():
        return "name_taken"
    values = (_next_version(database, now), key.digest, key.holder, as_text(key))
    database.execute("INSERT INTO keys VALUES (NULL, ?, ?, ?, ?)", values)
    return "added"


def replace(database: Connection, now: float, old: Stored, key: Key) -> bool:
    """False if the store no longer has the key as `old` has it."""
    holder = key.holder if key.revoked_at is None else None
    update = "UPDATE keys SET version = ?, holder = ?, record = ? WHERE number = ? AND version = ?"
    values = (_next_version(database, now), holder, as_text(key), old.number, old.version)
    return database.execute(update, values).rowcount == 1


def changes(database: Connection, now: float, after: int) -> Changes:
    query = "SELECT number, version, record FROM keys WHERE version > ? ORDER BY version LIMIT ?"
    rows = database.execute(query, (after, PAGE))
    keys = [Stored(number, version, _decode(record)) for number, version, record in rows]
    return Changes(keys, *database.execute(UNCHANGED_AND_COUNT, (after,)).fetchone())


def _next_version(database: Connection, now: float) -> int:
    latest: int = database.execute("SELECT max(version) FROM keys").fetchone()[0] or 0
    return max(latest + 1, int(now * 1e6))
