"""Mends that a worker has learned from vendors' refusals, so that the next request goes out right."""

from collections.abc import Sequence

from adapters.mending import Mend
from app.routing.route import TargetKey

KEEP = 3600.0  # A vendor may come to take what it refused.
MAX_TARGETS = 1000
MAX_MENDS = 16  # For one target.


class MendMemory:
    def __init__(self) -> None:
        self._expiries: dict[TargetKey, dict[Mend, float]] = {}

    def recall(self, key: TargetKey, now: float) -> list[Mend]:
        """In the order in which they were learned."""
        return [mend for mend, expiry in self._expiries.get(key, {}).items() if now < expiry]

    def remember(self, key: TargetKey, mends: Sequence[Mend], now: float) -> None:
        older = self._expiries.pop(key, {}).items()
        kept = [(mend, expiry) for mend, expiry in older if now < expiry and mend not in mends]
        self._expiries[key] = dict([*kept, *((mend, now + KEEP) for mend in mends)][-MAX_MENDS:])
        if len(self._expiries) > MAX_TARGETS:
            del self._expiries[next(iter(self._expiries))]
