"""Numbers and times, as the console writes them."""

import json
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

NONE = "\N{EN DASH}"
# The page's script rewrites these in the browser's time zone, but for `day`: spend goes by days in UTC.
TIME_FORMATS = {
    "clock": "%H:%M",
    "second": "%b %-d, %H:%M:%S UTC",
    "minute": "%b %-d, %H:%M UTC",
    "weekday": "%a %-d",
    "date": "%b %-d, %Y",
    "day": "%b %-d",
}
# Control characters, and those that turn the direction of the text around them.
UNSEEN = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def count(number: float | None) -> str:
    return NONE if number is None else f"{number:,.0f}"


def compact(number: float | None) -> str:
    for size, letter in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number and number >= max(size * 0.9995, 1000):
            return f"{number / size:.3g}{letter}"
    return count(number)


def exact_dollars(amount: float | None) -> str:
    if amount is None:
        return NONE
    return "<$0.0001" if 0 < amount < 0.00005 else f"${amount:,.4f}"


def dollars(amount: float | None) -> str:
    return exact_dollars(amount) if amount is None or 0 < amount < 0.1 else f"${amount:,.2f}"


def round_dollars(amount: float) -> str:
    """For a budget or an axis: with no cents if it has none, and with their fractions if it has those."""
    return re.sub(r"\.0000$|0{1,2}$", "", f"${amount:,.4f}")


def seconds(time: float | None) -> str:
    if time is None:
        return NONE
    if time < 0.9995:
        return f"{time * 1000:.0f}\xa0ms" if time >= 0.001 else "<1\xa0ms"
    return f"{time:.3g}\xa0s" if time < 120 else f"{time / 60:.3g}\xa0min"


def percent(share: float) -> str:
    if 0 < share < 0.001:
        return "<0.1%"
    return f"{min(share, 0.999):.1%}" if 0 < share < 0.0995 or 0.995 <= share < 1 else f"{share:.0%}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def timestamp(time: str | float) -> float:
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time


def moment(time: str | float, style: str) -> str:
    return datetime.fromtimestamp(timestamp(time), UTC).strftime(TIME_FORMATS[style])


def visible(text: object) -> str:
    """For text from a client, which could otherwise pass for another's name."""
    return UNSEEN.sub(lambda found: ascii(found[0])[1:-1], str(text))


def indented(value: object) -> str:
    return json.dumps(value, indent=2)


FILTERS: dict[str, Callable[..., Any]] = {
    each.__name__: each
    for each in (
        *(count, compact, dollars, exact_dollars, round_dollars, seconds, percent, plural),
        *(timestamp, moment, visible, indented),
    )
}
