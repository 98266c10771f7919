"""Reports of spend, for `ssegate usage` and the admin API."""

import csv
import heapq
import io
import re
from collections.abc import Sequence
from operator import itemgetter

from adapters.json_values import Json
from app.accounting import periods
from app.offload import offload_if
from app.store import counts
from app.store.base import Store
from app.store.counts.model import NANO, Counters, Labels, Row, Stretch

DEFAULT_GROUPING = ("client", "model")
MANY_ROWS = 1000
RUN = 10_000
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
CONTROL_CODE = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")


def parse_grouping(text: str) -> tuple[str, ...]:
    """From names with commas between them. Raises `ValueError`."""
    names = tuple(dict.fromkeys(name for part in text.lower().split(",") if (name := part.strip())))
    if not names or not set(names) <= set(Labels._fields):
        raise ValueError(f"give one or more of {', '.join(Labels._fields)}, with commas between them.")
    return names


async def rows(store: Store, period: str, by: Sequence[str] = DEFAULT_GROUPING) -> list[Json]:
    """`period` is from `periods.parse`. Raises `StoreError`."""
    stored = await stored_rows(store, period, by)
    return await offload_if(len(stored) > MANY_ROWS, _as_rows, stored, period, by)


async def stored_rows(
    store: Store, period: str, by: Sequence[str], stretch: Stretch | None = None
) -> list[Row]:
    stored = periods.days_of(period) if "day" in by else periods.as_stored(period)
    return await counts.spend(store, stored, by, stretch)


def page(
    stored: list[Row], period: str, by: Sequence[str], after: tuple[str, ...], limit: int
) -> tuple[list[Json], tuple[str, ...] | None]:
    """Some of `rows`, and the labels to go on after. Unlike costs, labels stay put between two pages."""
    first = heapq.nsmallest(limit + 1, (row for row in stored if row[0] > after), key=itemgetter(0))
    return _as_rows(first[:limit], period, by), first[limit - 1][0] if first[limit:] else None


def _as_rows(stored: list[Row], period: str, by: Sequence[str]) -> list[Json]:
    return [_fields(period, by, labels, counters) for labels, counters in _sorted(stored, by)]


def as_csv(found: Sequence[Json], by: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(_fields("", by, ("",) * len(by), Counters()))
    writer.writerows(map(_as_text, row.values()) for row in found)
    return text.getvalue()


def _sorted(stored: list[Row], by: Sequence[str]) -> list[Row]:
    """By the labels, but within the last of them the dearest first, unless that is the day."""

    def place(row: Row) -> tuple[str | int, ...]:
        labels, counters = row
        return labels if by[-1] == "day" else (*labels[:-1], -counters.cost, labels[-1])

    # Sorted in short runs, since one long sort would hold the GIL and stall the open streams.
    runs = (sorted(stored[at : at + RUN], key=place) for at in range(0, len(stored), RUN))
    nothing = Counters()  # This is left where an estimate has given way to the real cost.
    return [row for row in heapq.merge(*runs, key=place) if row[1] != nothing]


def _fields(period: str, by: Sequence[str], labels: tuple[str, ...], counters: Counters) -> Json:
    return {
        "period": period,
        **{name: label or None for name, label in zip(by, labels, strict=True)},
        "requests": counters.requests,
        "failed_requests": counters.failed_requests,
        "prompt_tokens": counters.prompt_tokens,
        "completion_tokens": counters.completion_tokens,
        "cache_read_tokens": counters.cache_read_tokens,
        "cache_write_tokens": counters.cache_write_tokens,
        "reasoning_tokens": counters.reasoning_tokens,
        "spent_usd": counters.cost / NANO if counters.cost or not counters.unpriced else None,
        "estimated_usd": counters.estimated_cost / NANO,
        "unpriced_attempts": counters.unpriced,
    }


def _as_text(cell: object) -> object:
    """A spreadsheet would run a text that begins like a formula, and a terminal would obey control codes."""
    if not isinstance(cell, str):
        return cell
    text = CONTROL_CODE.sub(lambda code: repr(code[0])[1:-1], cell)
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text
