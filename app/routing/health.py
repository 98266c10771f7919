"""A circuit breaker for each target, so that a failing one rests and is then tried by one request."""

from math import inf
from typing import Literal

from app.routing.route import TargetKey

FAILURES_TO_REST = 3
FIRST_REST = 30.0
LONGEST_REST = 300.0
MAX_BREAKERS = 10_000

# The state in which an attempt found its target.
Admission = Literal["healthy", "trial", "resting"]


class Breaker:
    def __init__(self) -> None:
        self.open_attempts = 0
        self.retry_at = -inf  # As the vendor asked in a `Retry-After`.
        self._failures = 0
        self._rest = 0.0  # The length of the last rest, until the target has answered again.
        self._rest_ends = -inf
        self._is_on_trial = False

    def is_resting(self, now: float) -> bool:
        return now < self._rest_ends or self._is_on_trial

    def admit(self, now: float) -> Admission:
        """Every call is followed by one of `release`."""
        self.open_attempts += 1
        if self.is_resting(now):
            return "resting"
        self._is_on_trial = bool(self._rest)
        return "trial" if self._is_on_trial else "healthy"

    def note_output(self, admission: Admission) -> Admission:
        """Returns the admission that holds from now on. An attempt from before a rest does not end it."""
        if admission != "healthy":
            self._failures, self._rest, self._is_on_trial = 0, 0.0, False
            self._rest_ends = self.retry_at = -inf
        return "healthy"

    def note_success(self) -> None:
        self._failures = 0

    def note_failure(self, admission: Admission, now: float, retry_after: float = 0) -> None:
        self._failures += 1
        retry_after = min(retry_after, LONGEST_REST)
        if retry_after:
            self.retry_at = now + retry_after
        if admission == "trial":
            rest = max(retry_after, min(2 * self._rest, LONGEST_REST))
        else:
            rest = retry_after or (FIRST_REST if self._failures >= FAILURES_TO_REST else 0)
        if rest and now + rest > self._rest_ends:
            self._rest, self._rest_ends = rest, now + rest

    def release(self, admission: Admission) -> None:
        self.open_attempts -= 1
        if admission == "trial":
            self._is_on_trial = False


class Health:
    """The breakers of one worker. Patterns and callers' keys make ever new targets, so it is bounded."""

    def __init__(self) -> None:
        self._breakers: dict[TargetKey, Breaker] = {}

    def breaker(self, key: TargetKey) -> Breaker:
        known = self._breakers.pop(key, None)
        breaker = self._breakers[key] = known or Breaker()
        if len(self._breakers) > MAX_BREAKERS:
            del self._breakers[next(iter(self._breakers))]  # The one that was used longest ago.
        return breaker
