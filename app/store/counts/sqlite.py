"""Limits and spend in SQLite. The scripts beside it follow the same rules."""

from collections.abc import Iterable, Sequence
from sqlite3 import Connection

from msgspec import DecodeError, Struct, msgpack
from msgspec.structs import astuple

from app.store.base import StoreError
from app.store.counts.model import (
    SUMMARY_LABELS,
    Claim,
    Counters,
    Obstacle,
    Report,
    Row,
    Second,
    Spend,
    Standing,
    Stretch,
    Tally,
    Verdicts,
    account_of,
    add_to_window,
)

COUNTERS = Counters.__struct_fields__
_ADD = ", ".join(f"{name} = {name} + excluded.{name}" for name in COUNTERS)
ADD_SUMMARY = (
    f"INSERT INTO spend_summary VALUES (?, ?, ?{', ?' * len(COUNTERS)}) ON CONFLICT DO UPDATE SET {_ADD}"
)
ADD_DETAILS = (
    f"INSERT INTO spend_details VALUES (?{', ?' * (5 + len(COUNTERS))}) ON CONFLICT DO UPDATE SET {_ADD}"
)
ADD_SPENT = "INSERT INTO spent VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET cost = cost + excluded.cost"
READ_LIVING = "SELECT id, last_report, lease_until FROM living_workers"
FORGET_WORKER_AFTER = 30 * 86400


class Account(Struct, array_like=True):
    window: list[Second] = []
    holdings: dict[str, Tally] = {}  # By worker.


_decode_account = msgpack.Decoder(Account).decode
_decode_spends = msgpack.Decoder(list[Spend]).decode


def report(database: Connection, now: float, report: Report) -> Verdicts:
    worker = report.worker
    living = {row[0]: row[1:] for row in database.execute(READ_LIVING)}
    last = living[worker][0] if worker in living else _last_report_of_the_dead(database, worker)
    if report.number < last:
        return Verdicts(now, False, [], [])  # An old report that was delayed. No one waits for its reply.
    is_new, is_in_step = report.number > last, worker in living and report.number <= last + 1
    if worker not in living:
        _revive(database, worker)
    living.pop(worker, None)
    for dead in [other for other, (_, lease_until) in living.items() if lease_until <= now]:
        _bury(database, now, dead, living.pop(dead)[0])
    database.execute(
        "REPLACE INTO living_workers VALUES (?, ?, ?)", (worker, report.number, now + report.lease)
    )

    estimates = []
    if settlement := report.settlement:
        _add_spends(database, settlement.spends if is_new else ())
        database.execute("DELETE FROM open_requests WHERE worker = ?", (worker,))
        database.execute("INSERT INTO open_requests VALUES (?, 0, ?)", (worker, settlement.open))

    accounts, standings, tallies, holdings = [], [], [], []
    for claim in report.claims:
        account = _account(database, now, claim.account)
        account.holdings = {other: held for other, held in account.holdings.items() if other in living}
        for used in claim.used if is_new else ():
            if (left := used.until - report.now) > 0:
                add_to_window(account.window, now + left, used.requests, used.tokens)
        accounts.append(account)
        standings.append(standing := _standing(database, claim, account))
        tallies.append(_tally(claim, standing))
        holdings.append(Tally(*astuple(claim.holding)))

    refusals = []
    for place, wish in enumerate(report.wishes):
        if refusal := _refusal(report, tallies, wish.claims, wish.estimate is not None):
            refusals.append((place, *refusal))
            continue
        for at in wish.claims:
            for tally in (tallies[at], holdings[at]):
                tally.requests += wish.estimate is not None
                tally.open += 1
                tally.reserved += wish.reserved
        if wish.estimate:
            estimates.append(wish.estimate)

    if estimates:
        row = (worker, report.number, msgpack.encode(estimates))
        database.execute("REPLACE INTO open_requests VALUES (?, ?, ?)", row)
    for claim, account, holding in zip(report.claims, accounts, holdings, strict=True):
        if any(astuple(holding)):
            account.holdings[worker] = holding
        database.execute("REPLACE INTO accounts VALUES (?, ?)", (claim.account, msgpack.encode(account)))
    return Verdicts(now, is_in_step, standings, refusals)


def _account(database: Connection, now: float, name: str) -> Account:
    if not (row := database.execute("SELECT state FROM accounts WHERE name = ?", (name,)).fetchone()):
        return Account()
    try:
        account = _decode_account(row[0])
    except (DecodeError, TypeError):
        raise StoreError(f"the row {name!r} of the table `accounts` is damaged. Delete it.") from None
    account.window = [second for second in account.window if second.until > now]
    return account


def _standing(database: Connection, claim: Claim, account: Account) -> Standing:
    others = Tally()
    for holding in account.holdings.values():
        others.add(holding)
    return Standing(_spent(database, claim.account, claim.periods), account.window, others)


def _tally(claim: Claim, standing: Standing) -> Tally:
    tally = Tally(spent=standing.spent)
    for second in standing.window:
        tally.requests += second.requests
        tally.tokens += second.tokens
    tally.add(standing.others)
    tally.add(claim.holding)
    return tally


def _refusal(
    report: Report, tallies: list[Tally], claims: list[int], is_billed: bool
) -> tuple[int, Obstacle] | None:
    for at in claims:
        if obstacle := tallies[at].obstacle(report.claims[at].bounds, is_billed):
            return at, obstacle
    return None


def _last_report_of_the_dead(database: Connection, worker: str) -> int:
    row = database.execute("SELECT last_report FROM dead_workers WHERE id = ?", (worker,)).fetchone()
    return int(row[0]) if row else 0


def _bury(database: Connection, now: float, worker: str, last_report: int) -> None:
    """Charges its open requests. They are kept for a while, in case it is only out of reach."""
    _add_spends(database, _open_requests(database, worker))
    database.execute("DELETE FROM living_workers WHERE id = ?", (worker,))
    database.execute("INSERT INTO dead_workers VALUES (?, ?, ?)", (worker, last_report, now))
    long_ago = (now - FORGET_WORKER_AFTER,)
    forgotten = "FROM dead_workers WHERE since < ?"
    database.execute(f"DELETE FROM open_requests WHERE worker IN (SELECT id {forgotten})", long_ago)
    database.execute(f"DELETE {forgotten}", long_ago)


def _revive(database: Connection, worker: str) -> None:
    _add_spends(database, _open_requests(database, worker), sign=-1)
    database.execute("DELETE FROM dead_workers WHERE id = ?", (worker,))


def _open_requests(database: Connection, worker: str) -> list[Spend]:
    rows = database.execute("SELECT estimates FROM open_requests WHERE worker = ?", (worker,))
    return [spend for (packed,) in rows for spend in _decode_spends(packed)]


def _add_spends(database: Connection, spends: Iterable[Spend], sign: int = 1) -> None:
    for (day, client, key, user, tag, model), counters in spends:
        counts = [sign * count for count in astuple(counters)]
        for period in (day, day[:7]):
            database.execute(ADD_SUMMARY, (period, client, model, *counts))
            database.execute(ADD_DETAILS, (period, client, key, user, tag, model, *counts))
            for account in {client, account_of(client, key)}:
                database.execute(ADD_SPENT, (period, account, sign * counters.cost))


def _spent(database: Connection, account: str, periods: Sequence[str]) -> int:
    query = "SELECT cost FROM spent WHERE period = ? AND account = ?"
    return sum(cost for period in periods for (cost,) in database.execute(query, (period, account)))


def spent(database: Connection, now: float, asked: Sequence[tuple[str, Sequence[str]]]) -> list[int]:
    return [_spent(database, account, periods) for account, periods in asked]


def spend(
    database: Connection,
    now: float,
    periods: Sequence[str],
    by: Sequence[str],
    stretch: Stretch | None = None,
) -> list[Row]:
    table = "spend_summary" if set(by) <= set(SUMMARY_LABELS) else "spend_details"
    labels = ", ".join("period" if label == "day" else f"[{label}]" for label in by)
    sums = ", ".join(f"sum({name})" for name in COUNTERS)
    after, limit = stretch or ((), -1)
    wanted = f"period IN ({_places(periods)})" + (f" AND ({labels}) > ({_places(after)})" if after else "")
    query = f"SELECT {labels}, {sums} FROM {table} WHERE {wanted} GROUP BY {labels} ORDER BY {labels} LIMIT ?"
    rows = database.execute(query, (*periods, *after, limit))
    return [(row[: len(by)], Counters(*row[len(by) :])) for row in rows]


def _places(values: Sequence[str]) -> str:
    return ", ".join("?" * len(values))
