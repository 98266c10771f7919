"""Stored responses in SQLite. The scripts beside this follow the same rules."""

from collections.abc import Sequence
from sqlite3 import Connection

from app.store.conversations.model import PAGE_BYTES, PAGE_ROWS, Entry, Outcome, Stretch, Terms
from app.store.room import spare_bytes

CHAIN = f"""WITH RECURSIVE chain (address, previous, links, bytes) AS (
    SELECT address, previous, 1, size FROM responses WHERE address = :address AND expires > :now
    UNION ALL
    SELECT responses.address, responses.previous, links + 1, bytes + size
    FROM chain JOIN responses ON responses.address = chain.previous
    WHERE expires > :now AND links < {PAGE_ROWS} AND bytes < {PAGE_BYTES}
)"""
RENEW_CHAIN = f"{CHAIN} UPDATE responses SET expires = :until WHERE address IN (SELECT address FROM chain)"
READ_CHAIN = f"{CHAIN} SELECT links, previous, turn FROM chain JOIN response_bodies USING (address)"
END_OF_CHAIN = f"{CHAIN} SELECT previous FROM chain ORDER BY links DESC LIMIT 1"
READ = """SELECT turn, details FROM responses JOIN response_bodies USING (address)
    WHERE address = ? AND expires > ?"""
READ_ITEM = """SELECT response, item FROM response_items JOIN responses ON responses.address = response
    WHERE response_items.address = ? AND expires > ?"""
EXPIRED = "SELECT address, size FROM responses WHERE expires <= ? LIMIT 1"
LEAST_USED = "SELECT address, size FROM responses WHERE client = ? ORDER BY expires LIMIT 1"


def save(database: Connection, now: float, entry: Entry, terms: Terms) -> Outcome:
    if database.execute("SELECT 1 FROM responses WHERE address = ?", (entry.address,)).fetchone():
        return "saved"
    size = entry.size
    room = min(terms.max_bytes, _total(database) + spare_bytes(database))
    if size > min(room, terms.max_client_bytes):
        return "no_room"
    rows = dropped = 0
    while client := _who_gives_way(database, entry.client, terms.max_client_bytes - size, room - size):
        if rows == PAGE_ROWS or dropped >= PAGE_BYTES:
            return "again"
        rows, dropped = rows + 1, dropped + _drop_first(database, LEAST_USED, client)
    row = (entry.address, entry.previous, entry.client, size, now + terms.keep)
    database.execute("INSERT INTO responses VALUES (?, ?, ?, ?, ?)", row)
    database.execute(
        "INSERT INTO response_bodies VALUES (?, ?, ?)", (entry.address, entry.turn, entry.details)
    )
    items = [(address, entry.address, item) for address, item in entry.items.items()]
    database.executemany("INSERT OR REPLACE INTO response_items VALUES (?, ?, ?)", items)
    return "saved"


def follow(database: Connection, now: float, address: str, keep: float, wants_turns: bool) -> Stretch | None:
    given = {"address": address, "now": now, "until": now + keep}
    database.execute(RENEW_CHAIN, given)
    if wants_turns:
        links = sorted(database.execute(READ_CHAIN, given))
        return Stretch([turn for _, _, turn in links], links[-1][1]) if links else None
    end = database.execute(END_OF_CHAIN, given).fetchone()
    return Stretch([], end[0]) if end else None


def read(database: Connection, now: float, address: str) -> tuple[bytes, bytes] | None:
    row = database.execute(READ, (address, now)).fetchone()
    return (row[0], row[1]) if row else None


def read_items(database: Connection, now: float, addresses: Sequence[str], keep: float) -> list[bytes]:
    items: list[bytes] = []
    size = 0
    for address in addresses[:PAGE_ROWS]:
        response, item = database.execute(READ_ITEM, (address, now)).fetchone() or ("", b"")
        database.execute("UPDATE responses SET expires = ? WHERE address = ?", (now + keep, response))
        items.append(item)
        if (size := size + len(item)) >= PAGE_BYTES:
            break
    return items


def delete(database: Connection, now: float, address: str) -> bool:
    query = "DELETE FROM responses WHERE address = ? AND expires > ?"
    return database.execute(query, (address, now)).rowcount > 0


def sweep(database: Connection, now: float) -> bool:
    rows = dropped = 0
    while rows < PAGE_ROWS and dropped < PAGE_BYTES:
        if not (size := _drop_first(database, EXPIRED, now)):
            return False
        rows, dropped = rows + 1, dropped + size
    return True


def _who_gives_way(database: Connection, client: str, most_of_client: int, most_in_all: int) -> str | None:
    """A client that is over its own bound. In a full store, the one that holds the most."""
    own = database.execute("SELECT size FROM response_clients WHERE client = ?", (client,)).fetchone()
    if own and own[0] > most_of_client:
        return client
    if _total(database) > most_in_all:
        return str(database.execute("SELECT client FROM response_clients ORDER BY size DESC").fetchone()[0])
    return None


def _drop_first(database: Connection, query: str, value: object) -> int:
    """The size of the response that it dropped, or 0 if the query found none."""
    address, size = database.execute(query, (value,)).fetchone() or ("", 0)
    database.execute("DELETE FROM responses WHERE address = ?", (address,))
    return int(size)


def _total(database: Connection) -> int:
    return int(database.execute("SELECT total FROM response_bytes").fetchone()[0])
