"""Mends that a worker has learned from vendors' refusals, so that a client's next request goes out right."""

from collections.abc import Sequence

from adapters.mending import Mend
from app.routing.route import Target, TargetKey
from app.upstream.caller import Caller

KEEP = 3600.0  # A vendor may come to take what it refused.
MAX_ENTRIES = 10_000  # One for each client and target.
MAX_MENDS = 16  # In one entry.


class MendMemory:
    """Each client has mends of its own, so that one client's odd request cannot change another's."""

    def __init__(self) -> None:
        self._expiries: dict[tuple[TargetKey, str], dict[Mend, float]] = {}

    def recall(self, target: Target, caller: Caller, now: float) -> list[Mend]:
        """In the order in which they were learned."""
        if not self._expiries:
            return []
        expiries = self._expiries.get((target.key(caller), caller.identity), {})
        return [mend for mend, expiry in expiries.items() if now < expiry]

    def remember(self, target: Target, caller: Caller, mends: Sequence[Mend], now: float) -> None:
        key = target.key(caller), caller.identity
        older = self._expiries.pop(key, {}).items()
        kept = [(mend, expiry) for mend, expiry in older if now < expiry and mend not in mends]
        self._expiries[key] = dict([*kept, *((mend, now + KEEP) for mend in mends)][-MAX_MENDS:])
        if len(self._expiries) > MAX_ENTRIES:
            del self._expiries[next(iter(self._expiries))]
