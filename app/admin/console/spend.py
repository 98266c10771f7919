"""Spend: a month by day, and by team, key, user, tag or model."""

import asyncio
import heapq
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import partial
from time import time
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from app.accounting import periods, reports
from app.admin.console import formats
from app.admin.console.charts import Axis, Chart, Series
from app.admin.console.pages import address, render
from app.admin.context import Admin
from app.admin.query import Query
from app.keys.fields import limits_of
from app.keys.issuer import spent_by
from app.offload import offload
from app.settings.clients import Limits
from app.store import counts
from app.store.counts.model import NANO, Counters, Row, account_of

GROUPINGS = {"client": "Team", "key": "Key", "user": "User", "tag": "Tag", "model": "Model"}
MAX_ROWS = 100
COLOURS = ("c0", "c1", "c2", "c3", "c4", "c5")
FORECAST_FROM = 3 * periods.DAY  # Earlier in the month, a forecast would mean little.


class Month(NamedTuple):
    period: str
    name: str
    before: str
    after: str | None  # None if it has not begun.
    days: range  # The start of each, in seconds.


@dataclass
class Line:
    """A row of the table."""

    labels: tuple[str, ...]
    counters: Counters
    colour: str | None = None  # If the chart shows it.
    link: str | None = None
    budget: tuple[float, float, str] | None = None  # What is spent, of how much, and in which period.

    @property
    def name(self) -> str:
        return self.labels[-1]

    @property
    def team(self) -> str:
        return self.labels[0] if self.labels[1:] else ""


class Table(NamedTuple):
    dearest: list[Row]
    left_out: int
    chart: Chart | None  # None with very many rows, since the few that it could name would hardly show.


def _month(text: str) -> Month:
    period = periods.parse(text)
    first = date.fromisoformat(f"{period}-01") if len(period) == 7 else None
    if not first or first.year < 1970:
        raise ValueError("give a month, such as 2026-03.")
    end = periods.end_of(period)
    start = int(datetime(first.year, first.month, 1, tzinfo=UTC).timestamp())
    after = f"{end:%Y-%m}" if end.timestamp() <= time() else None
    days = range(start, int(end.timestamp()), periods.DAY)
    return Month(period, f"{first:%B %Y}", f"{first - timedelta(1):%Y-%m}", after, days)


def _asked(request: Request) -> tuple[Month, str]:
    query = Query(request)
    return query.parsed("period", _month, "month"), query.choice("by", GROUPINGS, "client")


def _labels(by: str) -> tuple[str, ...]:
    """Two teams may each have a key of one name."""
    return ("client", "key") if by == "key" else (by,)


async def page(admin: Admin, request: Request) -> Response:
    month, by = _asked(request)
    by_day, table = await asyncio.gather(
        counts.spend(admin.store, periods.days_of(month.period), ("day", "client")),
        admin.reads.get_soon(("table", month.period, by), partial(_table, admin, month, by)),
    )
    total = Counters()
    for _, counters in by_day:
        total.add(counters)
    elapsed = time() - month.days.start
    has_forecast = not month.after and elapsed >= FORECAST_FROM and total.cost >= NANO and not total.unpriced
    return await render(
        "spend.html",
        month=month,
        by=by,
        groupings=GROUPINGS,
        total=total,
        forecast=has_forecast and total.cost / NANO * len(month.days) * periods.DAY / elapsed,
        chart=(table and table.chart) or await offload(_chart, month, "client", by_day),
        rows=table and await _lines(admin, month, by, table),
        left_out=table and table.left_out,
    )


async def download(admin: Admin, request: Request) -> Response:
    """By day too, since a spreadsheet can add rows up but cannot take them apart."""
    month, by = _asked(request)
    labels = ("day", *_labels(by))
    text = await offload(reports.as_csv, await reports.rows(admin.store, month.period, labels), labels)
    disposition = f'attachment; filename="ssegate-spend-{month.period}-by-{by}.csv"'
    # Without a BOM, Excel garbles every name that is not ASCII.
    return Response(text.encode("utf-8-sig"), 200, {"content-disposition": disposition}, "text/csv")


async def _table(admin: Admin, month: Month, by: str) -> Table:
    rows = await counts.spend(admin.store, [month.period], _labels(by))
    dearest = await offload(_dearest, rows)
    if by == "client" or len(rows) > MAX_ROWS:
        return Table(dearest, max(0, len(rows) - MAX_ROWS), None)
    by_day = await counts.spend(admin.store, periods.days_of(month.period), ("day", *_labels(by)))
    return Table(dearest, 0, await offload(_chart, month, by, by_day))


def _dearest(rows: list[Row]) -> list[Row]:
    nothing = Counters()  # This is left where an estimate has given way to the real cost.
    shown = (row for row in rows if row[1] != nothing)
    return heapq.nsmallest(MAX_ROWS, shown, key=lambda row: (-row[1].cost, row[0]))


def _chart(month: Month, by: str, by_day: Sequence[Row]) -> Chart:
    totals = Counter[tuple[str, ...]]()
    for (_, *labels), counters in by_day:
        totals[tuple(labels)] += counters.cost
    # In the table's order, so that its first rows have these colours.
    first = sorted(+totals, key=lambda labels: (-totals[labels], labels))[: len(COLOURS)]
    values: dict[tuple[str, ...], list[float]] = {labels: [0.0] * len(month.days) for labels in (*first, ())}
    for (day, *labels), counters in by_day:
        values.get(tuple(labels), values[()])[int(day[-2:]) - 1] += counters.cost / NANO
    noun = GROUPINGS[by].lower()
    series = [
        Series(labels[-1] or f"No {noun}", colour, values[labels])
        for labels, colour in zip(first, COLOURS, strict=False)
    ]
    series += [Series("Others", "others", values[()])] if any(values[()]) else []
    axis = Axis(month.days, 7 * periods.DAY, "day", "day")
    return Chart(
        f"By day and {noun}", axis, series, formats.round_dollars, formats.dollars, least_step=0.0001
    )


async def _lines(admin: Admin, month: Month, by: str, table: Table) -> list[Line]:
    lines = [Line(*row) for row in table.dearest]
    if table.chart or by == "client":
        for line, colour in zip(lines, [*COLOURS, *["others"] * len(lines)], strict=False):
            line.colour = colour if line.counters.cost else "others"
    for line in lines:
        if line.name and by == "client":
            line.link = address("requests", client=line.name)
        elif line.name and by == "key":
            line.link = address("keys", client=line.team, search=line.name)
    if not month.after and by in ("client", "key"):  # Today's budgets say nothing of an earlier month.
        limited = [(line, limits) for line in lines if (limits := _limits(admin, line)) and limits.has_budget]
        accounts = [(account_of(*line.labels), limits) for line, limits in limited]
        for (line, limits), spent in zip(limited, await spent_by(admin.store, accounts), strict=True):
            line.budget = spent, limits.budget_usd or 0, limits.budget_period
    return lines


def _limits(admin: Admin, line: Line) -> Limits | None:
    if not line.labels[1:]:
        return admin.settings.clients.get(line.name)
    key = admin.keyring.with_name(line.team, line.name)
    return limits_of(key) if key else None
