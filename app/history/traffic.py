"""Counts of requests and attempts over time. They reach further back than a busy gateway's history.

A count's name is `KIND VALUE TARGET`. KIND is `outcome` or `wait`, and TARGET is empty for whole requests.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable
from time import time

from msgspec import Struct, field

from adapters.json_values import without_surrogates
from app.observability.record import Record
from app.results import AttemptResult
from app.store.history.model import Slot

WIDTHS = (60, 1800, 10800)  # Of a slot, in seconds.
# The upper bounds of the buckets for the time to first output, from 5 ms to 14 minutes.
WAITS = [0.005 * 1.25**step for step in range(55)]
MAX_TARGETS, MAX_NAME = 100, 120  # For each worker and hour, since clients choose the models' names.
OTHER_MODELS = "(other)"
CLIENTS_FAULTS = {f"upstream_http_{status}" for status in (400, 404, 413, 422)}
LOST_RACES = {"upstream_overtaken", "hedge_cancelled"}


def is_failure(outcome: str) -> bool:
    """Whether it went wrong through no fault of the client."""
    is_ours = outcome.startswith(("upstream_", "gateway_", "store_", "internal_"))
    return is_ours and outcome not in CLIENTS_FAULTS and outcome not in LOST_RACES


class Tally:
    """What one worker has counted since it last told the store."""

    def __init__(self) -> None:
        self._minutes: defaultdict[int, Counter[tuple[str, object, str]]] = defaultdict(Counter)
        self._named: set[str] = set()
        self._hour = 0

    def __bool__(self) -> bool:
        return bool(self._minutes)

    def count(self, record: Record, ended: float) -> None:
        counts = self._minutes[int(ended // 60)]
        counts["outcome", record.error or "ok", ""] += 1
        if wait := record.first_output:
            counts["wait", bisect_left(WAITS, wait), ""] += 1
        for attempt in record.attempts:
            target = self._target_of(attempt)
            counts["outcome", attempt.outcome, target] += 1
            if wait := attempt.seconds_to_first_output:
                counts["wait", bisect_left(WAITS, wait), target] += 1

    def _target_of(self, attempt: AttemptResult) -> str:
        target = f"{attempt.upstream}/{attempt.model}"[:MAX_NAME]
        if target not in self._named:
            if len(self._named) >= MAX_TARGETS or attempt.outcome in CLIENTS_FAULTS:
                return f"{attempt.upstream}/{OTHER_MODELS}"
            self._named.add(target)
        return target

    def take(self) -> list[Slot]:
        slots: defaultdict[tuple[int, int], Counter[str]] = defaultdict(Counter)
        for minute, counts in self._minutes.items():
            named = {f"{kind} {value} {target}": count for (kind, value, target), count in counts.items()}
            named = without_surrogates(named)  # The store would refuse the whole batch, again and again.
            for width in WIDTHS:
                slots[width, minute * 60 // width * width].update(named)
        self._minutes.clear()
        if self._hour != (hour := int(time() // 3600)):
            self._hour, self._named = hour, set()
        return [Slot(width, start, dict(counts)) for (width, start), counts in slots.items()]


class Counts(Struct):
    """Of requests, or of the attempts at a target."""

    outcomes: Counter[str] = field(default_factory=Counter)
    waits: Counter[int] = field(default_factory=Counter)

    @classmethod
    def sum(cls, parts: Iterable["Counts"]) -> "Counts":
        total = cls()
        for part in parts:
            total.outcomes.update(part.outcomes)
            total.waits.update(part.waits)
        return total

    @property
    def total(self) -> int:
        return self.outcomes.total()

    @property
    def failures(self) -> Counter[str]:
        return Counter({outcome: count for outcome, count in self.outcomes.items() if is_failure(outcome)})

    @property
    def failed(self) -> int:
        return self.failures.total()

    @property
    def failed_share(self) -> float:
        """Of those that say something about health, which a wrong key or a bad request does not."""
        return (failed := self.failed) and failed / (failed + self.outcomes["ok"])

    def wait(self, quantile: float) -> float | None:
        """The time to first output, to within the width of a bucket."""
        rank = quantile * self.waits.total()
        for bucket, count in sorted(self.waits.items()):
            if rank <= count:
                upper = WAITS[min(bucket, len(WAITS) - 1)]
                return upper * (0.8 + 0.2 * rank / count)
            rank -= count
        return None


def by_target(slots: list[Slot]) -> dict[str, list[Counts]]:
    """Each target's counts, slot by slot. Those of whole requests are under the empty name."""
    found: dict[str, list[Counts]] = {"": [Counts() for _ in slots]}
    for at, slot in enumerate(slots):
        for name, count in slot.counts.items():
            kind, value, target = name.split(" ", 2)
            if target not in found:
                found[target] = [Counts() for _ in slots]
            if kind == "outcome":
                found[target][at].outcomes[value] = count
            elif kind == "wait":
                found[target][at].waits[int(value)] = count
    return found
