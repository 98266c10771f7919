"""Admits a request, and charges it when it has ended."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import Struct

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.accounting import periods, refusals
from app.accounting.allowance import Allowance
from app.accounting.charge import Charge
from app.accounting.ledger import Ledger
from app.accounting.tokens import tokens_of
from app.results import AttemptResult
from app.routing.route import Route
from app.settings.root import Settings
from app.store import open_store
from app.store.base import StoreError
from app.store.counts import NANO
from app.store.outage import store_unavailable

if TYPE_CHECKING:
    from app.accounting.prices import Prices

NAMELESS = ""  # The one account of all callers without a name.
NO_ANSWER = "(no answer)"
MAX_MODEL_LENGTH = 200


class Ticket(Struct):
    """An admitted request. It keeps the prices that it began with."""

    client: str
    allowance: Allowance | None
    prices: "Prices | None"
    media_bytes: int


class Accounts:
    """It lives as long as its worker. While `is_on` is false, requests need not pass it."""

    def __init__(self, settings: Settings) -> None:
        self._store_settings = settings.store  # Only a restart moves the store.
        self._ledger: Ledger | None = None
        self._has_started = False
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        """New settings, with the counts kept."""
        self._prices, self._settings = load_prices(settings), settings
        self.is_on = bool(self._prices) or any(client.has_limits for client in settings.clients.values())
        if self._has_started:
            self.start()

    def start(self) -> None:
        """In the worker's own process and event loop."""
        self._has_started = True
        if self.is_on:
            self._ledger = self._ledger or Ledger(open_store(self._store_settings))
        if self._ledger:
            self._ledger.apply(self._settings.clients)

    async def close(self) -> None:
        if self._ledger:
            await self._ledger.close()

    def priced(self, client: str | None, route: Route) -> Route:
        """For a client with a budget, only the targets that have a price. Raises a 403."""
        limits, prices = self._settings.clients.get(client or NAMELESS), self._prices
        if not (client and limits and limits.has_budget and prices):
            return route
        if not (
            priced := route.only(lambda target: prices.knows(target.upstream.name, target.model))
        ).targets:
            raise refusals.price_unknown(client, (f"{t.upstream.name}/{t.model}" for t in route.targets))
        return priced

    async def admit(self, client: str | None, media_bytes: int = 0) -> Ticket:
        """Raises a 429 or a 503. Every ticket must be settled."""
        assert self._ledger
        name, store = client or NAMELESS, self._settings.store
        allowance = self._ledger.allowances.get(name)
        ticket = Ticket(name, allowance, self._prices, media_bytes)
        if allowance:
            try:
                await self._ledger.admit(allowance, may_refuse=bool(store and store.on_failure == "refuse"))
            except StoreError:
                raise store_unavailable() from None
        return ticket

    def settle(self, ticket: Ticket, attempts: Sequence[AttemptResult]) -> Charge | None:
        """None if the gateway keeps limits only."""
        assert self._ledger
        charge, model, total_cost = Charge(), NO_ANSWER, 0
        for attempt in attempts:
            if not (tokens := tokens_of(attempt, ticket.media_bytes)):
                continue
            dollars = ticket.prices.cost(attempt, tokens) if ticket.prices else None
            cost = round((dollars or 0) * NANO)
            total_cost += cost
            charge.add(attempt, tokens, None if dollars is None else cost)
            name = f"{attempt.upstream}/{attempt.model}"[:MAX_MODEL_LENGTH]
            if model == NO_ANSWER or not attempt.error:
                model = name
            if ticket.prices:
                spend = self._ledger.spend(ticket.client, name)
                spend.prompt_tokens += tokens.prompt
                spend.completion_tokens += tokens.completion
                spend.cost += cost
        if ticket.allowance:
            self._ledger.release(ticket.allowance, charge.tokens, total_cost)
        if not ticket.prices:
            return None
        self._ledger.spend(ticket.client, model).requests += 1
        return charge

    async def usage(self, client: str | None) -> Json:
        """Raises a 404 or a 503."""
        settings = self._settings
        if not (self._ledger and self._prices and (self._store_settings or settings.server.workers == 1)):
            raise GatewayError(404, "usage_not_kept", "This gateway keeps no spend, since it has no [store].")
        limits = settings.clients.get(client or NAMELESS)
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
    if settings.prices is None and not settings.store:
        return None
    from app.accounting.prices import Prices

    return Prices(settings.prices or {}, settings.upstreams)
