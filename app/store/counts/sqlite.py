"""Limits and spend in SQLite. `valkey/scripts/report.lua` follows the same rules."""

from sqlite3 import Connection

import msgspec
from msgspec import Struct
from msgspec.structs import astuple

from app.store.counts.model import Claim, Report, Second, Spend, Standing

ADD_SPEND = """
    INSERT INTO spend VALUES (?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests,
        prompt_tokens = prompt_tokens + excluded.prompt_tokens,
        completion_tokens = completion_tokens + excluded.completion_tokens,
        cost = cost + excluded.cost,
        unpriced = unpriced + excluded.unpriced"""
SPENT = "SELECT coalesce(sum(cost), 0) FROM spend WHERE period = :period AND client = :client"
READ_CLIENT = f"SELECT (SELECT state FROM clients WHERE name = :client), ({SPENT})"

FORGET_WORKER_AFTER = 30 * 86400
# Nothing is handed out in advance past this share of a limit, so the last of it goes to real requests.
SPARE_UP_TO = 0.8
NO_LIMIT = 10**15


class Holding(Struct, array_like=True):
    until: float
    permits: int
    places: int
    has_spare: bool


class Client(Struct, array_like=True):
    window: list[Second] = []
    holdings: dict[str, Holding] = {}  # By worker.


def report(database: Connection, now: float, report: Report) -> list[Standing]:
    row = database.execute("SELECT last_report FROM workers WHERE id = ?", (report.worker,)).fetchone()
    if not row:
        database.execute("DELETE FROM workers WHERE seen < ?", (now - FORGET_WORKER_AFTER,))
    elif report.number < row[0]:
        return []  # It was held up on its way, and no one waits for the answer.
    is_new = not row or report.number > row[0]
    if is_new:
        database.execute("REPLACE INTO workers VALUES (?, ?, ?)", (report.worker, report.number, now))
        database.executemany(ADD_SPEND, map(astuple, report.spends))
    standings = []
    for claim in report.claims:
        names = {"client": claim.client, "period": claim.period}
        state, spent = database.execute(READ_CLIENT, names).fetchone()
        client = msgspec.msgpack.decode(state, type=Client) if state else Client()
        client.window = [second for second in client.window if second.until > now]
        if is_new and (claim.requests or claim.tokens):
            _add(client.window, Second(now - claim.age + report.window, claim.requests, claim.tokens))
        standings.append(_grant(client, claim, report, now, spent))
        database.execute("REPLACE INTO clients VALUES (?, ?)", (claim.client, msgspec.msgpack.encode(client)))
    return standings


def _add(window: list[Second], used: Second) -> None:
    if not window or int(used.until) > int(window[-1].until):
        window.append(used)
        return
    latest = window[-1]
    latest.requests += used.requests
    latest.tokens += used.tokens
    if used.requests:  # Tokens come later, and must not keep their request counting for longer.
        latest.until = max(latest.until, used.until)


def _grant(client: Client, claim: Claim, report: Report, now: float, spent: int) -> Standing:
    others = {
        worker: holding
        for worker, holding in client.holdings.items()
        if worker != report.worker and holding.until > now
    }
    max_requests, max_open = claim.max_requests or NO_LIMIT, claim.max_open or NO_LIMIT
    permits = sum(second.requests for second in client.window) + sum(h.permits for h in others.values())
    places = claim.open + sum(holding.places for holding in others.values())

    granted = max(0, min(claim.waiting, max_requests - permits, max_open - places))
    spare = min(claim.expected, int((max_requests * SPARE_UP_TO - permits - granted) / 2))
    spare_places = min(claim.expected, int((max_open * SPARE_UP_TO - places - granted) / 2))
    if spare <= 0 or spare_places <= 0:
        spare = spare_places = 0

    others_have_spare = any(holding.has_spare for holding in others.values())
    client.holdings = others
    if held_places := claim.open + granted + spare_places:
        client.holdings[report.worker] = Holding(now + report.lease, granted + spare, held_places, spare > 0)
    lacks_places = places + granted >= max_open
    return Standing(granted, spare, spare_places, lacks_places, others_have_spare, spent, now, client.window)


def spend(database: Connection, now: float, period: str) -> list[Spend]:
    return [Spend(*row) for row in database.execute("SELECT * FROM spend WHERE period = ?", (period,))]


def spent(database: Connection, now: float, period: str, client: str) -> int:
    return int(database.execute(SPENT, {"period": period, "client": client}).fetchone()[0])
