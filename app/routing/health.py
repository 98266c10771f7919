"""A circuit breaker for each target, so that a failing one rests and is then tried by one request."""

from collections.abc import Callable
from functools import partial
from math import inf
from typing import Literal

from msgspec import Struct

from app.routing.route import Route, Target, TargetKey
from app.upstream.caller import Caller

FAILURES_TO_REST = 3
FIRST_REST = 30.0
LONGEST_REST = 300.0
MAX_BREAKERS = 10_000

# The state in which an attempt found its target.
Admission = Literal["healthy", "trial", "resting"]
# Each operation has its own breaker, or a client could rest a chat model for all by asking it for embeddings.
BreakerKey = tuple[TargetKey, str]


class Rest(Struct, frozen=True):
    upstream: str
    model: str
    operation: str
    cause: str  # The label of the failure that began it.
    ends: float


class Breaker:
    def __init__(self, on_change: Callable[[], None] = lambda: None) -> None:
        """`on_change` is called when a rest begins or is made longer, and when an answer ends one."""
        self.cause = ""
        self._on_change = on_change
        self.open_attempts = 0
        self.retry_at = -inf  # As the vendor asked in a `Retry-After`.
        self._failures = 0
        self._rest = 0.0  # The length of the last rest, until the target has answered again.
        self.rest_ends = -inf
        self._is_on_trial = False

    def is_resting(self, now: float) -> bool:
        return now < self.rest_ends or self._is_on_trial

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
            self.rest_ends = self.retry_at = -inf
            self._on_change()
        return "healthy"

    def note_success(self) -> None:
        self._failures = 0

    def note_failure(self, admission: Admission, now: float, retry_after: float = 0, cause: str = "") -> None:
        self._failures += 1
        retry_after = min(retry_after, LONGEST_REST)
        if retry_after:
            self.retry_at = now + retry_after
        if admission == "trial":
            rest = max(retry_after, min(2 * self._rest, LONGEST_REST))
        else:
            rest = retry_after or (FIRST_REST if self._failures >= FAILURES_TO_REST else 0)
        if rest and now + rest > self.rest_ends:
            self._rest, self.rest_ends, self.cause = rest, now + rest, cause
            self._on_change()

    def release(self, admission: Admission) -> None:
        self.open_attempts -= 1
        if admission == "trial":
            self._is_on_trial = False


class Health:
    """The breakers of one worker. Patterns and callers' keys make ever new targets, so it is bounded."""

    def __init__(self) -> None:
        self.on_change: Callable[[BreakerKey], None] = lambda _: None  # See `Breaker`.
        self._breakers: dict[BreakerKey, Breaker] = {}

    def breakers(self, route: Route, caller: Caller, operation: str) -> dict[Target, Breaker]:
        targets = route.targets + route.overflow
        if len(targets) == 1:  # A single target is always tried, so its health is of no use.
            return {targets[0]: Breaker()}
        return {target: self.breaker((target.key(caller), operation)) for target in targets}

    def rest_of(self, key: BreakerKey, now: float) -> Rest | None:
        breaker, ((upstream, _, model, _), operation) = self._breakers.get(key), key
        if breaker and now < breaker.rest_ends:
            return Rest(upstream, model, operation, breaker.cause, breaker.rest_ends)
        return None

    def resting(self, now: float) -> list[Rest]:
        return [rest for key in self._breakers if (rest := self.rest_of(key, now))]

    def breaker(self, key: BreakerKey) -> Breaker:
        known = self._breakers.pop(key, None)
        breaker = self._breakers[key] = known or Breaker(partial(self.on_change, key))
        if len(self._breakers) > MAX_BREAKERS:
            del self._breakers[next(iter(self._breakers))]  # The one that was used longest ago.
        return breaker
