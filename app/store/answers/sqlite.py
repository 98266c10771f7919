"""Resumable answers in SQLite. The scripts beside it follow the same rules."""

from collections.abc import Sequence
from sqlite3 import Connection

from app.store.answers.model import PAGE_BYTES, Opening, Page, Receipt, State, Terms, Update, fits
from app.store.room import spare_bytes

SWEPT_BYTES = 4 * 2**20  # In one step. What is deleted goes through SQLite's log, which needs room for it.
INSERT = """INSERT OR IGNORE INTO answers (id, key, head, client, lease_until, expires)
    VALUES (?, ?, ?, ?, ?, ?)"""
FIND = """SELECT id FROM answers WHERE key = :key AND expires > :now
    AND (has_output OR (NOT has_ended AND lease_until > :now))"""
READ_PROGRESS = "SELECT client, size, read_at, has_ended, is_lost, is_cancelled FROM answers WHERE id = ?"
WRITE_PROGRESS = """UPDATE answers SET head = coalesce(?, head), lease_until = ?, expires = ?,
    size = ?, has_ended = ?, has_output = max(has_output, ?), is_lost = ? WHERE id = ?"""
READ_STATE = "SELECT head, size, lease_until, has_ended, is_lost FROM answers WHERE id = ? AND expires > ?"


def begin(database: Connection, now: float, opening: Opening, terms: Terms) -> tuple[str, bool]:
    _sweep(database, now)
    spare = spare_bytes(database)
    free = min(terms.max_bytes - _total(database), spare)
    share = _share(database, opening.client)
    has_room = fits(1, free, share, has_begun=False)
    if earlier := database.execute(FIND, {"key": opening.key, "now": now}).fetchone():
        return earlier[0], has_room
    # Heads do not count towards `max_bytes`, but they fill the disk. So a client that has its share of the
    # disk stores no more of them. The writer learns at its first save that the answer is lost.
    if not fits(1, spare, share, has_begun=False):
        return opening.id, False
    database.execute("UPDATE answers SET key = NULL WHERE key = ? AND id != ?", (opening.key, opening.id))
    lease_until = now + terms.lease
    database.execute(
        INSERT,
        (
            opening.id,
            opening.key or None,
            opening.head,
            opening.client,
            lease_until,
            lease_until + terms.keep,
        ),
    )
    return opening.id, has_room


def save(database: Connection, now: float, updates: Sequence[Update], terms: Terms) -> list[Receipt]:
    _sweep(database, now)
    total = total_before = _total(database)
    most = min(terms.max_bytes, total + spare_bytes(database))
    receipts = []
    for update in updates:
        if not (row := database.execute(READ_PROGRESS, (update.id,)).fetchone()):
            receipts.append(Receipt(0, True, False, now))
            continue
        client, size, read_at, has_ended, is_lost, is_cancelled = row
        if not has_ended:
            new = update.piece[size - update.offset :] if update.offset <= size else b""
            has_room = not new or fits(len(new), most - total, _share(database, client), has_begun=size > 0)
            if is_lost or update.is_lost or not has_room:
                database.execute("DELETE FROM pieces WHERE answer = ?", (update.id,))
                total, size, is_lost = total - size, 0, True
            elif new:
                total, size = total + len(new), size + len(new)
                database.execute("INSERT INTO pieces VALUES (?, ?, ?)", (update.id, size, new))
            has_ended = update.state == "ended" and (is_lost or size == update.offset + len(update.piece))
            expires = now + (_keep(update, terms) if has_ended else terms.lease + terms.keep)
            progress = (now + terms.lease, expires, size, has_ended, update.has_output, is_lost)
            database.execute(WRITE_PROGRESS, (update.head or None, *progress, update.id))
        receipts.append(Receipt(size, bool(is_lost), bool(is_cancelled), now - read_at))
    if total != total_before:
        database.execute("UPDATE answer_bytes SET total = ?", (total,))
    return receipts


def read(database: Connection, now: float, places: Sequence[tuple[str, int]]) -> list[Page]:
    return [_page(database, now, *place) for place in places]


def cancel(database: Connection, now: float, answer_id: str) -> None:
    database.execute("UPDATE answers SET is_cancelled = 1 WHERE id = ?", (answer_id,))


def delete(database: Connection, now: float, answer_id: str) -> None:
    database.execute("DELETE FROM answers WHERE id = ?", (answer_id,))


def _sweep(database: Connection, now: float) -> None:
    swept = 0
    for answer_id, size in database.execute(
        "SELECT id, size FROM answers WHERE expires <= ? LIMIT 500", (now,)
    ).fetchall():
        delete(database, now, answer_id)
        if (swept := swept + size) >= SWEPT_BYTES:
            break


def _share(database: Connection, client: str) -> int | None:
    if not client:
        return None
    row = database.execute("SELECT bytes FROM answer_shares WHERE client = ?", (client,)).fetchone()
    return int(row[0]) if row else 0


def _page(database: Connection, now: float, answer_id: str, offset: int) -> Page:
    if not (row := database.execute(READ_STATE, (answer_id, now)).fetchone()):
        return Page("gone")
    head, size, lease_until, has_ended, is_lost = row
    if is_lost:
        return Page("lost", head)
    if not has_ended:
        database.execute("UPDATE answers SET read_at = ? WHERE id = ?", (now, answer_id))
    page = bytearray()
    query = "SELECT end, bytes FROM pieces WHERE answer = ? AND end > ? ORDER BY end"
    for end, piece in database.execute(query, (answer_id, offset)) if offset < size else ():
        page += piece[max(0, len(piece) - (end - offset)) :][: PAGE_BYTES - len(page)]
        if len(page) == PAGE_BYTES:
            break
    state: State = "ended" if has_ended else "abandoned" if lease_until <= now else "open"
    return Page(state if offset + len(page) >= size else "open", head, bytes(page))


def _keep(update: Update, terms: Terms) -> float:
    is_findable = update.has_output or update.is_found_by_id
    return terms.keep if is_findable else min(terms.keep, terms.keep_without_key)


def _total(database: Connection) -> int:
    return int(database.execute("SELECT total FROM answer_bytes").fetchone()[0])
