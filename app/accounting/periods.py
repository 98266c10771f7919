"""Days and months by the calendar, in UTC."""

from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from time import time

DAY = 86400


def current(length: str) -> str:
    """The name of this `day` or `month`, such as 2026-03-14 or 2026-03."""
    day = _date(int(time() // DAY))
    return day if length == "day" else month_of(day)


def month_of(day: str) -> str:
    return day[:7]


def end_of(period: str) -> datetime:
    if period == month_of(period):
        following = (date.fromisoformat(f"{period}-28") + timedelta(4)).replace(day=1)
    else:
        following = date.fromisoformat(period) + timedelta(1)
    return datetime(following.year, following.month, following.day, tzinfo=UTC)


def as_text(moment: datetime) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ")


@lru_cache(maxsize=1)
def _date(day: int) -> str:
    return datetime.fromtimestamp(day * DAY, UTC).date().isoformat()
