"""Admits a request, and charges it when it has ended."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from adapters.json_values import Json
from app.accounting import periods, refusals
from app.accounting.allowance import Allowance
from app.accounting.charges import charge_of
from app.accounting.ledger import Ledger
from app.observability.record import Record
from app.results import AttemptResult, Charge
from app.routing.route import Route
from app.settings.root import Settings
from app.store.base import StoreError
from app.store.counts.model import NANO
from app.store.outage import store_unavailable

if TYPE_CHECKING:
    from app.accounting.prices import Prices

NAMELESS = ""  # The one account of all callers without a name.
NO_ANSWER = "(no answer)"  # In place of a model, for a request that no vendor worked on.
MAX_TARGET_LENGTH = 200


class Ticket(Struct):
    """An admitted request."""

    client: str
    allowance: Allowance | None
    prompt_estimate: int


class Accounts:
    """Prices and budgets under one snapshot of the settings. The counts are in the ledger, which lives on."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._clients = settings.clients
        self._ledger = ledger
        self._prices = load_prices(settings)
        self._may_refuse = bool(settings.store and settings.store.on_failure == "refuse")
        # Without a store, one worker of several would know only its own share.
        self._keeps_spend = bool(settings.store or (self._prices and settings.server.workers == 1))

    def priced(self, client: str | None, route: Route) -> Route:
        """For a client with a budget, only the targets that have a price. Raises a 403."""
        limits, prices = self._clients.get(client or NAMELESS), self._prices
        if not (client and limits and limits.has_budget and prices):
            return route
        priced = route.only(lambda target: prices.knows(target.upstream.name, target.model))
        if not priced.targets:
            raise refusals.price_unknown(client, (f"{t.upstream.name}/{t.model}" for t in route.targets))
        return priced

    async def charge_for(
        self, work: Callable[[], Awaitable[None]], record: Record, prompt_estimate: int = 0
    ) -> None:
        """Does the work if the client is within its limits, and charges the attempts that it records."""
        ticket = await self.admit(record.client, prompt_estimate)
        try:
            await work()
        finally:
            record.charge = self.settle(ticket, record.attempts)

    async def admit(self, client: str | None, prompt_estimate: int = 0) -> Ticket:
        """Raises a 429 or a 503. Every ticket must be settled."""
        name = client or NAMELESS
        if allowance := self._ledger.allowances.get(name):
            try:
                await self._ledger.admit(allowance, self._may_refuse)
            except StoreError:
                raise store_unavailable() from None
        return Ticket(name, allowance, prompt_estimate)

    def settle(self, ticket: Ticket, attempts: Sequence[AttemptResult]) -> Charge | None:
        """None if the gateway keeps limits only."""
        charge = charge_of(attempts, ticket.prompt_estimate, self._prices)
        answered_by = NO_ANSWER  # The request is listed under the target that answered, or else the first.
        for attempt, part in charge.by_attempt:
            target = f"{attempt.upstream}/{attempt.model}"[:MAX_TARGET_LENGTH]
            if answered_by == NO_ANSWER or not attempt.error:
                answered_by = target
            if self._keeps_spend:
                spend = self._ledger.spend(ticket.client, target)
                spend.prompt_tokens += part.prompt_tokens
                spend.completion_tokens += part.completion_tokens
                spend.cost += round((part.dollars or 0) * NANO)
                spend.unpriced += part.dollars is None
        if ticket.allowance:
            self._ledger.release(ticket.allowance, charge.tokens, round((charge.dollars or 0) * NANO))
        if self._keeps_spend:
            self._ledger.spend(ticket.client, answered_by).requests += 1
        return charge if self._prices else None

    async def usage(self, client: str | None) -> Json:
        """Raises a 404 or a 503."""
        if not self._keeps_spend:
            raise refusals.usage_not_kept()
        limits = self._clients.get(client or NAMELESS)
        period = periods.current(limits.budget_period if limits else "month")
        try:
            spent = await self._ledger.spent(client or NAMELESS, period)
        except StoreError:
            raise store_unavailable() from None
        return {
            "object": "usage",
            "client": client,
            "period": period,
            "spent_usd": spent / NANO,
            "budget_usd": limits.budget_usd if limits else None,
            "resets_at": periods.as_text(periods.end_of(period)),
        }


def load_prices(settings: Settings) -> "Prices | None":
    """The first call takes 0.3 s and 24 MB for the table, so a reload makes it in a thread beforehand."""
    if not settings.counts_cost:
        return None
    from app.accounting.prices import Prices

    return Prices(settings.prices or {}, settings.upstreams)
