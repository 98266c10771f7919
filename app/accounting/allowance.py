"""One client's limits, as one worker sees them. `app.store.counts` says how workers share a limit.

A quiet client asks the store about each request. A busy one that is far from its limits gets spare permits,
and asks only a few times a second. Either way the store has counted a request before it is admitted.
"""

import asyncio
from collections import deque
from collections.abc import Callable
from math import inf
from time import monotonic

from app.accounting import periods, refusals
from app.settings.clients import ClientSettings
from app.store.base import StoreError
from app.store.counts.model import NANO, Claim, Standing

TICK = 0.25  # The longest that a worker keeps spare permits, or what it has used, to itself.
BUSY = 4  # Requests within a tick that make a client busy.
# Spare permits are good until this share of the tokens or dollars that were left has been used.
TRUSTED_SHARE = 0.02
# How long a request waits for what another worker holds. A place whose request has just ended comes back
# at once, and anything spare within a tick.
SHORT_WAIT, LONG_WAIT = 0.05, 2 * TICK


class Allowance:
    def __init__(self, name: str, limits: ClientSettings) -> None:
        self.name = name
        self.limits = limits
        self.open = 0
        self.waiting: deque[tuple[float, asyncio.Future[None]]] = deque()  # With the time that each came.
        self.spare = 0  # Permits that the store has given, and no request has taken.
        self._places = 0  # How many requests the store lets this worker have open.
        self._last_admitted = 0.0
        self._trusted_tokens = self._trusted_cost = 0.0
        # Not yet reported:
        self._requests = self._tokens = self._cost = 0
        # Requests admitted in this tick and the one before:
        self._tick = self._in_this_tick = self._in_last_tick = 0
        self._holds_permits = False

    def take_spare(self) -> bool:
        if self.spare and self.open < self._places:
            self.spare -= 1
            self.enter()
            return True
        return False

    def enter(self) -> None:
        self.open += 1
        self._requests += 1
        self._in_this_tick += 1
        self._last_admitted = monotonic()

    def leave(self, tokens: int, cost: int) -> None:
        self.open -= 1
        self._tokens += tokens
        self._cost += cost
        if self._tokens > self._trusted_tokens or self._cost > self._trusted_cost:
            self.drop_spare()

    def drop_spare(self) -> None:
        """Back to asking the store about each request."""
        self.spare = self._in_this_tick = self._in_last_tick = 0

    @property
    def needs_report(self) -> bool:
        """Whether the store's picture of this worker is out of date."""
        has_used = self._requests or self._tokens or self._cost
        return bool(has_used or self.waiting or self._holds_permits or self._places != self.open)

    def fail_waiting(self, forget_use: bool) -> None:
        """For when the store has failed."""
        self.drop_spare()
        self._refuse(inf, StoreError)
        if forget_use:
            self._requests = self._tokens = 0

    def claim(self) -> Claim:
        """Gives up what is spare, so requests wait until the store has answered."""
        pace, limits, now = max(self._in_this_tick, self._in_last_tick), self.limits, monotonic()
        if (tick := int(now / TICK)) != self._tick:
            self._in_last_tick = self._in_this_tick if tick <= self._tick + 2 else 0
            self._tick, self._in_this_tick = tick, 0
        claim = Claim(
            client=self.name,
            period=periods.current(limits.budget_period),
            requests=self._requests,
            tokens=self._tokens,
            age=now - self._last_admitted if self._requests else 0,
            max_requests=limits.requests_per_minute or 0,
            max_open=limits.max_open_requests or 0,
            open=self.open,
            waiting=len(self.waiting),
            expected=2 * pace if pace >= BUSY else 0,
        )
        self.spare = self._requests = self._tokens = self._cost = 0
        return claim

    def apply_standing(self, claim: Claim, standing: Standing) -> None:
        """Admits or refuses the waiting requests. Those that are left need another claim."""
        limits = self.limits
        self._places = claim.open + standing.granted + standing.spare_places
        self._holds_permits = bool(standing.granted or standing.spare)
        tokens_left = (limits.tokens_per_minute or inf) - sum(second.tokens for second in standing.window)
        money_left = inf if limits.budget_usd is None else round(limits.budget_usd * NANO) - standing.spent
        self._trusted_tokens, self._trusted_cost = tokens_left * TRUSTED_SHARE, money_left * TRUSTED_SHARE
        if self._cost >= money_left:
            self._refuse(inf, refusals.budget(self.name, limits, claim.period))
        elif self._tokens >= tokens_left:
            self._refuse(inf, refusals.tokens(self.name, limits, standing, self._tokens))
        else:
            self._admit(claim, standing)

    def _admit(self, claim: Claim, standing: Standing) -> None:
        self.spare = standing.granted + standing.spare
        while self.waiting and (self.waiting[0][1].done() or self.take_spare()):
            if not (turn := self.waiting.popleft()[1]).done():
                turn.set_result(None)
        if not standing.spare:  # What was granted for a request that has left is no spare to use later.
            self.spare = 0
        if standing.granted == claim.waiting:
            return
        used = self._requests + sum(second.requests for second in standing.window)
        if claim.max_requests and used >= claim.max_requests:
            self._refuse(inf, refusals.requests(self.name, self.limits, standing, self._requests))
        elif standing.lacks_places:
            wait = LONG_WAIT if standing.others_have_spare else SHORT_WAIT
            self._refuse(monotonic() - wait, refusals.open_requests(self.name, self.limits))
        else:
            self._refuse(monotonic() - LONG_WAIT, refusals.requests(self.name, self.limits, standing, 0))

    def _refuse(self, came_before: float, refusal: Callable[[], Exception]) -> None:
        while self.waiting and self.waiting[0][0] < came_before:
            if not (turn := self.waiting.popleft()[1]).done():
                turn.set_exception(refusal())
