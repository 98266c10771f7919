"""Days, weeks and months by the calendar, in UTC. Their names are like 2026-03-14, 2026-W11 and 2026-03."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from time import time

DAY = 86400
LENGTHS = ("day", "week", "month")
NAME = re.compile(r"\d{4}-(\d\d(-\d\d)?|W\d\d)", re.ASCII)


def current(length: str) -> str:
    return _names(int(time() // DAY))[length]


def parse(text: str) -> str:
    """From a name, or from a length for the current period. Raises `ValueError`."""
    if (length := text.strip().lower()) in LENGTHS:
        return current(length)
    with suppress(ValueError, OverflowError):
        if NAME.fullmatch(name := text.strip().upper()):
            end_of(name)  # This refuses a date that the calendar lacks.
            return name
    raise ValueError("give `month`, `week` or `day`, or one such as 2026-03, 2026-W11 or 2026-03-14.")


def days_of(period: str) -> list[str]:
    first, following = _span(period)
    return [(first + timedelta(days)).isoformat() for days in range((following - first).days)]


@lru_cache(maxsize=16)
def as_stored(period: str) -> tuple[str, ...]:
    """The store keeps spend by day and by month, so there a week is its days."""
    return tuple(days_of(period)) if "W" in period else (period,)


def end_of(period: str) -> datetime:
    following = _span(period)[1]
    return datetime(following.year, following.month, following.day, tzinfo=UTC)


def as_text(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


def _span(period: str) -> tuple[date, date]:
    """Its first day, and that of the next period."""
    if "W" in period:
        return (monday := date.fromisoformat(period)), monday + timedelta(7)
    if period.count("-") == 2:
        return (day := date.fromisoformat(period)), day + timedelta(1)
    return (first := date.fromisoformat(f"{period}-01")), (first + timedelta(31)).replace(day=1)


@lru_cache(maxsize=1)
def _names(days_since_1970: int) -> dict[str, str]:
    day = datetime.fromtimestamp(days_since_1970 * DAY, UTC)
    return {"day": f"{day:%Y-%m-%d}", "week": f"{day:%G-W%V}", "month": f"{day:%Y-%m}"}
