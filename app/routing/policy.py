"""Retries and fallbacks: which target is tried next, after how long, and which error the client gets."""

import random
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Self

from msgspec import Struct

from adapters.errors import GatewayError, RequestError, UpstreamError
from app.errors import LostRaceError
from app.routing.health import Admission, Breaker
from app.routing.pool import members_in_order
from app.routing.route import Route, Target

FIRST_BACKOFF = 0.5
# If an upstream asks for a longer wait than this, the client gets the error and decides for itself.
MAX_WAIT = 10.0


class Turn(Struct, frozen=True):
    target: Target
    round: int = 0
    not_before: float = 0


class Policy:
    """Every target is tried before any is tried again. `retries` counts those further rounds."""

    def __init__(
        self,
        targets: list[Target],
        overflow: list[Target],
        breakers: Mapping[Target, Breaker],
        retries: int,
        now: float,
    ) -> None:
        self._all = targets + overflow
        if len(targets) > 1 and all(breakers[target].retry_at - now > MAX_WAIT for target in targets):
            targets, retries = [min(targets, key=lambda target: breakers[target].retry_at)], 0
        self.breakers = breakers
        self._queue = [Turn(target) for target in targets]
        self._first = targets[0]
        self._overflow = overflow
        self._retries = retries
        self._failed: list[Target] = []  # Once for each failure in this request.
        self._ruled_out: list[Target] = []  # They are not asked to continue an answer.
        self._has_retried = self._has_overflowed = self._is_over = False
        self._error: GatewayError | None = None

    @classmethod
    def for_route(
        cls, route: Route, breakers: Mapping[Target, Breaker], conversation: bytes, now: float
    ) -> Self:
        """Requests with the same `conversation` go to the same member of a pool first."""
        members = members_in_order(route.pool, breakers, conversation, now) if route.pool else []
        return cls(members + route.fallbacks, route.overflow, breakers, route.settings.retries, now)

    def peek(self, now: float, beside: Target | None = None) -> Turn | None:
        """The next turn, or None. `beside` is the target that is being tried, when a hedge is wanted."""
        turns = self._queue
        if beside:  # A hedge is no reason to go against a `Retry-After`.
            turns = [t for t in turns if t.target != beside and self.breakers[t.target].retry_at <= now]
        if len(turns) < 2:
            return turns[0] if turns else None
        return min(turns, key=lambda turn: (turn.round, self.breakers[turn.target].is_resting(now)))

    def target_to_continue(self, broken: Target, now: float) -> Target | None:
        """One with the same model. A resting one is last, and the one that broke comes just before those."""
        return min(
            (
                target
                for target in self._all
                if target.model == broken.model and target not in self._ruled_out
            ),
            key=lambda t: (self.breakers[t].is_resting(now), t == broken, self._failed.count(t)),
            default=None,
        )

    def rule_out(self, target: Target) -> None:
        self._ruled_out.append(target)

    def note_outcome(
        self, target: Target, admission: Admission, error: GatewayError | None, now: float
    ) -> None:
        """For every attempt that was made. It tells the target's breaker, which other requests share."""
        if not error:
            self.breakers[target].note_success()
        elif is_targets_fault(error):
            self._failed.append(target)
            if retry_after(error) or not (is_transient(error) or isinstance(error, LostRaceError)):
                self.rule_out(target)
            asked = retry_after(error) if error.status in (429, 503) else 0
            self.breakers[target].note_failure(admission, now, asked, error.label)

    def take(self, turn: Turn) -> None:
        self._queue.remove(turn)
        self._has_retried |= bool(turn.round)

    def put_back(self, turn: Turn) -> None:
        """For a turn that lost a race. It is wanted again if the winner fails."""
        if not self._is_over:
            self._queue.append(turn)

    def note_failure(self, turn: Turn, error: GatewayError, now: float) -> None:
        if self._is_over:
            return
        if error.code == "context_length_exceeded" and self._overflow:
            self._note_overflow(turn, error)
        elif _ends_all_tries(error):
            self.give_up(error)
        else:
            if not self._error or (turn.target == self._first and not self._has_overflowed):
                self._error = error
            if is_transient(error):
                self._queue_again(turn, retry_after(error), now)

    def note_empty(self, turn: Turn, now: float) -> None:
        """An empty answer is tried again like a transient failure, but is no error to give the client."""
        if not self._is_over:
            self._queue_again(turn, 0, now)

    def give_up(self, error: GatewayError) -> None:
        self._queue, self._error, self._is_over, self._has_retried = [], error, True, False

    def final_error(self) -> GatewayError:
        """Once no turn is left: the error that ended the tries or, if none did, the first target's."""
        assert self._error
        if self._has_retried and retry_after(self._error) <= MAX_WAIT:
            self._error.headers["x-should-retry"] = "false"  # Else the SDK would multiply our retries.
        return self._error

    def _note_overflow(self, turn: Turn, error: GatewayError) -> None:
        if not self._has_overflowed:
            self._has_overflowed, self._error = True, error
            self._queue = [Turn(target) for target in self._overflow if target != turn.target]

    def _queue_again(self, turn: Turn, asked_wait: float, now: float) -> None:
        """Unless its retries are spent, or the upstream has asked for too long a wait."""
        is_wanted = turn.target in self._overflow or not self._has_overflowed
        if is_wanted and turn.round < self._retries and asked_wait <= MAX_WAIT:
            backoff = min(FIRST_BACKOFF * 2 ** min(turn.round, 8), MAX_WAIT) * random.uniform(0.5, 1)
            self._queue.append(Turn(turn.target, turn.round + 1, now + max(asked_wait, backoff)))


def is_transient(error: GatewayError) -> bool:
    return isinstance(error, UpstreamError) and error.transient


def is_targets_fault(error: GatewayError) -> bool:
    if isinstance(error, LostRaceError):
        return error.was_overtaken
    return isinstance(error, UpstreamError) and not (error.blames_request or error.blames_model)


def retry_after(error: GatewayError) -> float:
    """The seconds that the upstream asked to wait, or 0."""
    with suppress(KeyError, ValueError):
        return max(0, float(error.headers["retry-after-ms"]) / 1000)
    with suppress(KeyError, ValueError):
        return max(0, float(error.headers["retry-after"]))
    with suppress(KeyError, ValueError, OverflowError):
        return max(0, parsedate_to_datetime(error.headers["retry-after"]).timestamp() - time.time())
    return 0


def _ends_all_tries(error: GatewayError) -> bool:
    """Whether no other target is to be tried.

    After a `RequestError` one is, since it may take the request.
    """
    if isinstance(error, UpstreamError):
        return error.ends_tries or error.code == "upstream_total_timeout"
    return not isinstance(error, RequestError)
