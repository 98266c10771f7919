"""Admits a request, and charges it when it has ended."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from adapters.json_values import Json
from adapters.request import Request
from app.accounting import periods, refusals
from app.accounting.allowance import Allowance
from app.accounting.charges import charge_of
from app.accounting.ledger import SECOND_TRY, SOON, TICK, Ledger, Ticket
from app.observability.record import Record
from app.results import Charge
from app.routing.route import Route, Target
from app.settings.clients import Limits
from app.settings.root import Settings
from app.store.counts.model import NANO, NO_LIMIT, Counters, account_of
from app.upstream.caller import Caller, budget_check

if TYPE_CHECKING:
    from app.accounting.prices import Prices

NO_ANSWER = "(no answer)"  # In place of a model, for a request that no vendor worked on.
MAX_RESERVED_TOKENS = 4096  # Of an answer. Agents allow far more than they nearly ever use.


class Place:
    """One of a client's open requests, for what is not charged."""

    def __init__(self, ledger: Ledger, ticket: Ticket, report_within: float) -> None:
        self._ledger, self._report_within = ledger, report_within
        self._ticket: Ticket | None = ticket

    def release(self) -> None:
        """It may be called again."""
        if self._ticket:
            self._ledger.release(self._ticket, within=self._report_within)
            self._ticket = None


class Accounts:
    """Prices and budgets under one snapshot of the settings. The counts are in the ledger, which lives on."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self._clients = settings.clients
        self._has_budget = budget_check(settings)
        self._ledger = ledger
        self._prices = load_prices(settings)
        self._has_price = lru_cache(maxsize=4096)(partial(_has_price, self._prices))
        self._may_refuse = bool(settings.store and settings.store.on_failure == "refuse")
        # Without a store, one worker of several would know only its own share.
        self._keeps_spend = bool(settings.store or (self._prices and settings.server.workers == 1))

    def priced(self, caller: Caller, route: Route) -> Route:
        """For a caller with a budget, only the targets that have a price. Raises a 403.

        It leaves the ledger alone, since a large request is prepared in a thread.
        """
        if not self._has_budget(caller):
            return route
        if all(map(self._has_price, (*route.pool, *route.fallbacks, *route.overflow))):
            return route
        priced = route.only(self._has_price)
        if not priced.targets:
            client = self._clients.get(caller.name or "")
            key = None if client and client.has_budget else caller.key_name
            raise refusals.price_unknown(caller.name or "", key or "", map(_name, route.targets))
        return priced

    async def take_place(
        self, caller: Caller, may_refuse: bool = True, asks_store: bool = False
    ) -> Place | None:
        """For a body that is being read, or a token count. None for a caller without `max_open_requests`.

        It raises a 429 if `may_refuse` and the places are taken: those in this worker or, if it `asks_store`,
        those in all of them.
        """
        if not (allowances := [each for each in self._allowances(caller) if each.bounds.open != NO_LIMIT]):
            return None
        ticket = Ticket(allowances)
        if may_refuse and asks_store:
            await self._ledger.admit(ticket, may_refuse=False)
            return Place(self._ledger, ticket, SOON)
        if may_refuse and _without_place(allowances):
            await asyncio.sleep(SECOND_TRY)
            if full := _without_place(allowances):
                raise refusals.past_limit(full, "open", 0)
        self._ledger.enter(ticket)
        return Place(self._ledger, ticket, TICK)

    @asynccontextmanager
    async def admit_early(self, caller: Caller, is_billed: bool) -> AsyncIterator[None]:
        """For costly work that comes before `charge_for` can. It takes a place, and uses up nothing else.

        It raises a 429 if the places are taken or, if the request `is_billed`, the minute or the budget is.
        """
        ticket = Ticket([each for each in self._allowances(caller) if each.is_limited])
        if not ticket.allowances:
            yield
            return
        await self._ledger.admit(ticket, may_refuse=False)  # This also brings each tally up to date.
        try:
            now = asyncio.get_running_loop().time()
            for allowance in ticket.allowances:
                obstacle = allowance.tally(now).obstacle(allowance.bounds, is_billed)
                if obstacle and obstacle not in ("open", "reserved"):  # These two clear at any moment.
                    raise refusals.past_limit(allowance, obstacle, now)
            yield
        finally:
            self._ledger.release(ticket)

    async def charge_for(
        self,
        work: Callable[[], Awaitable[None]],
        caller: Caller,
        record: Record,
        route: Route,
        prompt_tokens: int = 0,
        token_limit: int | None = 0,
    ) -> None:
        """Does the work if the caller is within its limits, and charges the attempts that it records.

        `prompt_tokens` is an estimate. A `token_limit` of None is an answer of any length.
        """
        allowances, targets = self._allowances(caller), route.targets
        reserved = 0
        if self._has_budget(caller):
            output = MAX_RESERVED_TOKENS if token_limit is None else min(token_limit, MAX_RESERVED_TOKENS)
            for target in targets:
                reserved = max(reserved, self._quote(target, prompt_tokens, output) or 0)
        cost = self._quote(targets[0], prompt_tokens, 0)
        if_killed = Counters(
            1, 1, prompt_tokens, cost=cost or 0, estimated_cost=cost or 0, unpriced=int(cost is None)
        )
        ticket = Ticket(allowances, reserved, (self._ledger.labels(record, _name(targets[0])), if_killed))
        await self._ledger.admit(ticket, self._may_refuse)
        has_failed = True
        try:
            await work()
            has_failed = record.error is not None
        finally:
            charge = Charge()
            try:
                charge = charge_of(record.attempts, prompt_tokens, self._prices)
                record.charge = charge if self._prices else None
                if self._keeps_spend:
                    self._add_spend(record, charge, has_failed)
            finally:
                self._ledger.release(ticket, charge.tokens, _nano(charge.dollars))

    async def usage(self, caller: Caller) -> Json:
        """Raises a 404 or a 503."""
        if not self._keeps_spend:
            raise refusals.usage_not_kept()
        client = caller.name or ""
        accounts: dict[str, Limits] = {client: self._clients.get(client) or Limits()}
        if caller.key_name:
            accounts[account_of(client, caller.key_name)] = caller.key_limits or Limits()
        current = {account: periods.current(limits.budget_period) for account, limits in accounts.items()}
        costs = await self._ledger.spent([(each, periods.as_stored(current[each])) for each in accounts])
        of_client, *of_key = map(_budget_fields, accounts.values(), current.values(), costs)
        usage: Json = {"object": "usage", "client": caller.name, **of_client}
        if of_key:
            usage["key"] = {"name": caller.key_name, **of_key[0]}
        return usage

    def _allowances(self, caller: Caller) -> list[Allowance]:
        if not (caller.name and (of_client := self._ledger.of_clients.get(caller.name))):
            return []
        if caller.key_name and caller.key_limits and caller.key_limits.has_limits:
            return [self._ledger.allowance(caller.name, caller.key_name, caller.key_limits), of_client]
        return [of_client]

    def _quote(self, target: Target, prompt_tokens: int, output_tokens: int) -> int | None:
        if not self._prices:
            return None
        dollars = self._prices.quote(target.upstream.name, target.model, prompt_tokens, output_tokens)
        return None if dollars is None else round(dollars * NANO)

    def _add_spend(self, record: Record, charge: Charge, has_failed: bool) -> None:
        answered = None  # The request is listed under the target that answered, or else the first.
        for attempt, part in charge.by_attempt:
            spend = self._ledger.spend(record, f"{attempt.upstream}/{attempt.model}")
            spend.prompt_tokens += part.prompt_tokens
            spend.completion_tokens += part.completion_tokens
            spend.cache_read_tokens += part.cache_read_tokens
            spend.cache_write_tokens += part.cache_write_tokens
            spend.reasoning_tokens += part.reasoning_tokens
            spend.cost += (cost := _nano(part.dollars))
            spend.estimated_cost += cost if part.is_estimate else 0
            spend.unpriced += part.dollars is None
            if answered is None or not attempt.error:
                answered = spend
        answered = answered or self._ledger.spend(record, NO_ANSWER)
        answered.requests += 1
        answered.failed_requests += has_failed


def _without_place(allowances: Sequence[Allowance]) -> Allowance | None:
    for allowance in allowances:
        if allowance.open >= allowance.bounds.open:
            return allowance
    return None


def _has_price(prices: "Prices | None", target: Target) -> bool:
    return bool(prices and prices.knows(target.upstream.name, target.model))


def _name(target: Target) -> str:
    return f"{target.upstream.name}/{target.model}"


def _nano(dollars: float | None) -> int:
    return round(dollars * NANO) if dollars else 0


def _budget_fields(limits: Limits, period: str, cost: int) -> Json:
    resets_at = periods.as_text(periods.end_of(period))
    return {
        "period": period,
        "spent_usd": cost / NANO,
        "budget_usd": limits.budget_usd,
        "resets_at": resets_at,
    }


def token_limit_of(request: Request) -> int | None:
    """For all of its choices together."""
    limit = request.params.get("max_completion_tokens") or request.params.get("max_tokens", 0)
    return limit * request.params.get("n", 1) if limit > 0 else None


def load_prices(settings: Settings) -> "Prices | None":
    """The first call takes 0.3 s and 24 MB for the table, so a reload makes it in a thread beforehand."""
    if not settings.counts_cost:
        return None
    from app.accounting.prices import Prices

    return Prices(settings.prices or {}, settings.upstreams)
