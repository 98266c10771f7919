"""One account as one worker sees it: what the store last said of it, and what it has counted since."""

from app.accounting import periods
from app.settings.clients import Limits
from app.store.counts.model import (
    LEASE,
    NANO,
    NO_LIMIT,
    WINDOW,
    Bounds,
    Claim,
    Second,
    Standing,
    Tally,
    account_of,
    add_to_window,
)


class Allowance:
    """Times are by the event loop's clock."""

    def __init__(self, client: str, key: str, limits: Limits) -> None:
        self.client, self.key, self.account = client, key, account_of(client, key)
        self.set_limits(limits)
        self.open = self.reserved = 0
        self._period = ""
        # Not yet reported to the store:
        self._used: list[Second] = []
        self._cost = 0
        # In a report that the store has not yet confirmed:
        self._sent_used: list[Second] = []
        self._sent_cost = 0
        # What the store last said:
        self._standing = Standing(0, [], Tally())
        self.heard_at = self._clock_gap = 0.0

    def set_limits(self, limits: Limits) -> None:
        self.limits, self.is_limited = limits, limits.has_limits
        self.bounds = Bounds(
            limits.requests_per_minute or NO_LIMIT,
            limits.tokens_per_minute or NO_LIMIT,
            limits.max_open_requests or NO_LIMIT,
            NO_LIMIT if limits.budget_usd is None else round(limits.budget_usd * NANO),
        )

    @property
    def stored_spend(self) -> int:
        """As the store last said."""
        return self._standing.spent

    def count(self, now: float, requests: int, tokens: int, cost: int) -> None:
        if requests or tokens:
            add_to_window(self._used, now + WINDOW, requests, tokens)
            if self._used[0].until <= now:  # The store has been away for a minute.
                del self._used[0]
        if cost:
            self._follow_calendar()
            self._cost += cost

    def claim(self, is_settlement: bool) -> Claim:
        """This account's part of a report.

        No other claim is made until `hear` has the store's reply to it.
        """
        self._follow_calendar()
        self._sent_used, self._used = self._used, []
        if is_settlement:
            self._sent_cost, self._cost = self._cost, 0
        holding = Tally(open=self.open, spent=self._cost, reserved=self.reserved)
        return Claim(self.account, self.bounds, periods.as_stored(self._period), self._sent_used, holding)

    def hear(self, claim: Claim, standing: Standing, now: float, stores_now: float) -> None:
        if claim.periods != periods.as_stored(self._period):
            standing.spent = standing.others.spent = 0
        self._standing, self.heard_at, self._clock_gap = standing, now, now - stores_now
        self._sent_used, self._sent_cost = [], 0

    def window(self, now: float) -> list[Second]:
        """What counts against the limits of a minute, in order."""
        standing, gap = self._standing, self._clock_gap
        seconds = [Second(each.until + gap, each.requests, each.tokens) for each in standing.window]
        seconds += [
            Second(self.heard_at + WINDOW, standing.others.requests, 0),
            *self._sent_used,
            *self._used,
        ]
        return sorted((each for each in seconds if each.until > now), key=lambda each: each.until)

    def tally(self, now: float) -> Tally:
        """For when the store cannot be asked."""
        self._follow_calendar()
        window, others = self.window(now), self._standing.others
        tally = Tally(
            requests=sum(each.requests for each in window),
            tokens=sum(each.tokens for each in window),
            open=self.open,
            spent=self._standing.spent + others.spent + self._sent_cost + self._cost,
            reserved=self.reserved,
        )
        if now < self.heard_at + LEASE:  # This worker will not hear when the others' requests end.
            tally.add(Tally(open=others.open, reserved=others.reserved))
        return tally

    def forget_window(self) -> None:
        """For an account that has been idle for a minute, of which there may be very many."""
        self._standing.window = []

    def _follow_calendar(self) -> None:
        if (period := periods.current(self.limits.budget_period)) != self._period:
            self._period = period
            self._standing.spent = self._standing.others.spent = self._sent_cost = self._cost = 0
