"""The history in Valkey: what goes to the scripts beside this, and what comes back."""

from msgspec import msgpack

from app.store.base import Scripts
from app.store.history.model import (
    FORGET_WORKER_AFTER,
    SLOTS_KEPT,
    STATUS_HOLDS,
    TRIM_AT_MOST,
    Batch,
    Search,
    Slot,
)

SCAN = 4000  # The most entries that one script looks at, since the server does nothing else meanwhile.
SLOTS_AT_ONCE = 8


async def save(scripts: Scripts, batch: Batch) -> None:
    entries = [(_hex(entry.position), entry.labels, entry.line) for entry in batch.entries]
    terms = (SLOTS_KEPT, STATUS_HOLDS, FORGET_WORKER_AFTER, TRIM_AT_MOST)
    given = (batch.worker, batch.number, entries, batch.keep, batch.slots, batch.status, terms)
    await scripts.run("history/save", given)


async def search(scripts: Scripts, search: Search) -> list[tuple[int, str]]:
    found: list[tuple[int, str]] = []
    before = _hex(search.before)
    while before and (wanted := search.limit - len(found)):
        given = (search.texts, before, wanted, SCAN if search.texts else wanted)
        before, lines = msgpack.decode(await scripts.run("history/search", given))
        found += [(int(position, 16), line) for position, line in lines]
    return found


async def traffic(scripts: Scripts, width: int, starts: range) -> list[Slot]:
    slots = []
    for at in range(0, len(starts), SLOTS_AT_ONCE):
        some = list(starts[at : at + SLOTS_AT_ONCE])
        found = msgpack.decode(await scripts.run("history/traffic", (width, some)))
        # Lua packs an empty table as an array.
        slots += [Slot(width, start, counts or {}) for start, counts in zip(some, found, strict=True)]
    return slots


async def statuses(scripts: Scripts) -> list[str]:
    return [status.decode() for status in await scripts.run("history/statuses", STATUS_HOLDS)]


def _hex(position: int) -> str:
    """Lua's numbers are too short for a position. Texts of one length sort as their numbers do."""
    return f"{position:016x}"
