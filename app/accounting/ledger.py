"""One worker's side of the store. `app.store.counts.model` says what the two tell each other.

The requests that come while one report is on its way share the next. So a request waits for one or two calls,
and the busier the worker is, the less of a call each request costs.
"""

import asyncio
import os
from asyncio import Future, get_running_loop
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from operator import attrgetter
from weakref import WeakValueDictionary

from msgspec import Struct, msgpack
from msgspec.structs import replace

from app.accounting import periods, refusals
from app.accounting.allowance import Allowance
from app.accounting.labels import Labeller
from app.observability.log import log
from app.observability.record import Record
from app.settings.clients import Limits
from app.store import counts
from app.store.alarm import Alarm
from app.store.base import TIMEOUT, Store, StoreError
from app.store.counts.model import (
    WINDOW,
    Counters,
    Labels,
    Obstacle,
    Report,
    Settlement,
    Spend,
    Verdicts,
    Wish,
    account_of,
)
from app.store.outage import Outage, store_unavailable

TICK = 0.25  # A worker settles its spend this often.
HEARTBEAT = 2  # An idle worker renews its lease this often, and notices those that have died.
SOON = 0.01  # The store is told within this that a limited request has ended, or an unlimited one has begun.
# A request that is refused only because of open ones asks again after this. Its client may have seen one of
# them end before the store did.
SECOND_TRY = 0.05
PATIENCE = TIMEOUT + 0.05  # The longest that a request waits for the store.
BUSY_PACE = 0.01  # A busy worker reports no more often, since a call costs half as much CPU as a request.
BUDGETS_PER_HEARTBEAT = 100

Blocked = tuple[Allowance, Obstacle]
_is_limited, _deadline = attrgetter("is_limited"), attrgetter("deadline")


class Ticket(Struct, eq=False):
    """A request, as it counts against its accounts."""

    allowances: Sequence[Allowance]
    reserved: int = 0
    estimate: Spend | None = None  # None if no vendor bills it.


class Waiting(Struct):
    ticket: Ticket
    may_refuse: bool
    deadline: float
    verdict: Future[Blocked | None]


class Ledger:
    def __init__(self, store: Store, outage: Outage, is_in_memory: bool = False) -> None:
        self._store, self._is_in_memory = store, is_in_memory
        self._outage = outage
        self.labels = Labeller().labels
        # There may be very many keys. An idle one is kept only for its spend, which an outage must not reset.
        self._allowances = WeakValueDictionary[str, Allowance]()
        self._kept: set[Allowance] = set()
        self.of_clients: dict[str, Allowance] = {}
        self._open: set[Ticket] = set()
        self._spends: dict[Labels, Counters] = {}
        self._waiting: list[Waiting] = []
        self._untold: list[Wish] = []  # Requests without limits, which did not wait for the store.
        self._flushes: list[Future[bool]] = []

        # The accounts for the next report, those for the next settlement, and those of the last minute.
        self._urgent: dict[Allowance, None] = {}
        self._unsettled: dict[Allowance, None] = {}
        self._recent: dict[Allowance, None] = {}
        self._budgets: deque[Allowance] = deque()  # The clients' are read in turns, to be known in an outage.

        self._worker = ""
        self._number = 0
        self._unconfirmed: tuple[Report, list[Allowance]] | None = None
        self._settled_at = self._tidied_at = 0.0
        self._alarm = Alarm()
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        """In the worker's own process and event loop."""
        if not self._task:
            self._worker, self._task = os.urandom(8).hex(), asyncio.create_task(self._run())
            self._alarm.ring_within(0)

    async def close(self) -> None:
        if not self._task:
            return
        self._task.cancel()
        await asyncio.wait([self._task])
        self._settled_at = 0
        await self._report()
        if self._spends or (self._unconfirmed and _has_spends(self._unconfirmed[0])):
            log.error("spend_not_stored", reason="The store was down when the worker stopped.")

    def apply(self, clients: Mapping[str, Limits]) -> None:
        self.of_clients |= {name: self.allowance(name, "", limits) for name, limits in clients.items()}
        self._budgets = deque(self.of_clients[name] for name, limits in clients.items() if limits.has_budget)

    def allowance(self, client: str, key: str, limits: Limits) -> Allowance:
        """The account's, from now on with these limits."""
        if not (allowance := self._allowances.get(account := account_of(client, key))):
            allowance = self._allowances[account] = Allowance(client, key, limits)
        elif allowance.limits is not limits:
            allowance.set_limits(limits)
            if allowance.open or allowance in self._recent:  # The store may not know what it holds.
                self._unsettled[allowance] = None
        return allowance

    async def follow_budgets(self, keys: Sequence[tuple[str, str, Limits]]) -> None:
        """Catches up with what other workers have spent of these keys, so that an outage does not reset it.

        Each is a client, a key's name and its limits. Most keys are idle, and cost only a look at the store.
        """
        if not keys or self._outage.is_on:
            return
        asked = [
            (account_of(client, key), periods.as_stored(periods.current(limits.budget_period)))
            for client, key, limits in keys
        ]
        with suppress(StoreError):
            costs = await counts.spent(self._store, asked)
            for key, (account, _), cost in zip(keys, asked, costs, strict=True):
                known = self._allowances.get(account)
                if cost != (known.stored_spend if known else 0):
                    self._unsettled[self.allowance(*key)] = None
                    self._report_within(TICK)

    async def admit(self, ticket: Ticket, may_refuse: bool) -> None:
        """Raises a 429, or a 503 if `may_refuse`. A ticket that is admitted must be released."""
        if not any(map(_is_limited, ticket.allowances)):
            self.enter(ticket)
            # The store must know of it, to charge it if this worker is killed.
            if not (self._is_in_memory or self._outage.is_on):
                self._untold.append(Wish([], 0, ticket.estimate))
                self._report_within(SOON)
            return
        loop = get_running_loop()
        deadline = loop.time() + PATIENCE
        refusal = await self._ask(ticket, may_refuse, deadline)
        if refusal and refusal[1] in ("open", "reserved") and loop.time() < deadline - PATIENCE / 2:
            await asyncio.sleep(SECOND_TRY)
            refusal = await self._ask(ticket, may_refuse, deadline)
        if refusal:
            raise refusals.past_limit(*refusal, loop.time())

    def enter(self, ticket: Ticket) -> None:
        """Admits the ticket without asking the store."""
        self._count(ticket, get_running_loop().time())
        self._report_within(TICK)

    def release(self, ticket: Ticket, tokens: int = 0, cost: int = 0, within: float = SOON) -> None:
        self._open.remove(ticket)
        for allowance in ticket.allowances:
            allowance.open -= 1
            allowance.reserved -= ticket.reserved
            if allowance.is_limited:
                if tokens or cost:
                    allowance.count(get_running_loop().time(), 0, tokens, cost)
                self._urgent[allowance] = self._unsettled[allowance] = None
        self._report_within(within if self._urgent else TICK)

    def spend(self, record: Record, model: str) -> Counters:
        """What has not been reported, for the caller to add to as it releases a ticket."""
        if not (counters := self._spends.get(labels := self.labels(record, model))):
            counters = self._spends[labels] = Counters()
        return counters

    async def spent(self, asked: Sequence[tuple[str, Sequence[str]]]) -> list[int]:
        """For each account, in the periods beside it, with all that this worker knows. Raises a 503."""
        if not self._outage.is_on:
            self._flushes.append(is_stored := get_running_loop().create_future())
            self._report_within(0)
            with suppress(StoreError):
                if await is_stored:
                    return await counts.spent(self._store, asked)
        raise store_unavailable()

    async def _ask(self, ticket: Ticket, may_refuse: bool, deadline: float) -> Blocked | None:
        verdict: Future[Blocked | None] = get_running_loop().create_future()
        if self._outage.is_on:
            self._decide_alone(Waiting(ticket, may_refuse, deadline, verdict))
        else:
            self._waiting.append(Waiting(ticket, may_refuse, deadline, verdict))
            self._report_within(0)
        try:
            return await verdict
        except asyncio.CancelledError:
            if ticket in self._open:  # It was admitted in the same instant.
                self.release(ticket)
            raise
        finally:
            del verdict  # Its exception's traceback would hold this frame, and so itself.

    def _decide_alone(self, waiting: Waiting) -> None:
        ticket, verdict = waiting.ticket, waiting.verdict
        if verdict.done():
            return
        if waiting.may_refuse:
            verdict.set_exception(store_unavailable())
            return
        for allowance in ticket.allowances:
            tally = allowance.tally(get_running_loop().time())
            if obstacle := tally.obstacle(allowance.bounds, ticket.estimate is not None):
                verdict.set_result((allowance, obstacle))
                return
        self.enter(ticket)
        verdict.set_result(None)

    def _count(self, ticket: Ticket, now: float) -> None:
        self._open.add(ticket)
        for allowance in ticket.allowances:
            allowance.open += 1  # Also without limits, since a reload may bring one.
            allowance.reserved += ticket.reserved
            if allowance.is_limited:
                self._unsettled[allowance] = None
                if ticket.estimate:
                    allowance.count(now, 1, 0, 0)

    def _report_within(self, seconds: float) -> None:
        if not self._task:
            self.start()
        if not self._outage.is_on:
            self._alarm.ring_within(seconds)

    async def _run(self) -> None:
        while True:
            await self._alarm.wait()
            is_busy, began = len(self._waiting) > 1, get_running_loop().time()
            await self._report()
            if is_busy:
                await asyncio.sleep(began + BUSY_PACE - get_running_loop().time())

    async def _report(self) -> None:
        loop = get_running_loop()
        waiting, flushes, self._waiting, self._flushes = self._waiting, self._flushes, [], []
        try:
            async with asyncio.timeout_at(min(map(_deadline, waiting), default=None)):
                if self._unconfirmed:
                    await self._send(
                        replace(self._unconfirmed[0], now=loop.time(), wishes=[]), self._unconfirmed[1]
                    )
                await self._send_new(waiting, bool(flushes))
        except Exception as error:  # Not even a bug may end the task that reports.
            self._outage.note_failure(_as_store_error(error))
            self._settled_at = 0
            waiting, flushes = waiting + self._waiting, flushes + self._flushes
            self._waiting, self._flushes = [], []
            for each in waiting:
                self._decide_alone(each)
            self._alarm.ring_within(TICK)
        else:
            self._outage.note_success()
        for is_stored in flushes:
            if not is_stored.done():
                is_stored.set_result(not self._outage.is_on)

    async def _send_new(self, waiting: list[Waiting], must_settle: bool) -> None:
        now = get_running_loop().time()
        settlement = self._settle(now) if must_settle or now >= self._settled_at + TICK else None
        places = {allowance: at for at, allowance in enumerate(self._urgent)}
        wishes = [_wish(each.ticket, places) for each in waiting]
        wishes += self._untold
        self._urgent, self._untold = {}, []
        self._number += 1
        allowances = list(places)
        claims = [allowance.claim(settlement is not None) for allowance in allowances]
        verdicts = await self._send(
            Report(self._worker, self._number, now, claims, wishes, settlement), allowances
        )

        refused = {place: (allowances[at], obstacle) for place, at, obstacle in verdicts.refusals}
        now = get_running_loop().time()
        for place, each in enumerate(waiting):
            if not each.verdict.done():
                if place not in refused:
                    self._count(each.ticket, now)
                each.verdict.set_result(refused.get(place))
            elif place not in refused:  # The client has left, so the place that the store gave it is freed.
                self._count(unused := Ticket(each.ticket.allowances), now)
                self.release(unused)
        is_settled = settlement and not (self._unsettled or self._spends or waiting or self._outage.is_on)
        self._alarm.ring_within(HEARTBEAT if is_settled else max(self._settled_at + TICK - now, SOON))

    async def _send(self, report: Report, allowances: list[Allowance]) -> Verdicts:
        """A report that gets no reply may or may not have arrived, so it is sent again before any other."""
        self._unconfirmed = report, allowances
        verdicts = await counts.report(self._store, report)
        now = get_running_loop().time()
        for allowance, claim, standing in zip(allowances, report.claims, verdicts.standings, strict=True):
            allowance.hear(claim, standing, now, verdicts.now)
            self._recent[allowance] = None
        if not verdicts.is_in_step or self._outage.is_on:
            self._unsettled |= self._recent
        self._unconfirmed = None
        return verdicts

    def _settle(self, now: float) -> Settlement:
        if now >= self._tidied_at + HEARTBEAT:
            self._tidy(now)
        self._urgent |= self._unsettled
        spends, self._spends, self._unsettled, self._settled_at = self._spends, {}, {}, now
        self._untold = []  # Each is now among the spends or the estimates.
        estimates = [ticket.estimate for ticket in self._open if ticket.estimate]
        return Settlement(list(spends.items()), msgpack.encode(estimates))

    def _tidy(self, now: float) -> None:
        self._tidied_at = now
        for _ in range(min(len(self._budgets), BUDGETS_PER_HEARTBEAT)):
            self._budgets.rotate()
            self._unsettled[self._budgets[0]] = None
        for allowance in [each for each in self._recent if now > each.heard_at + WINDOW and not each.open]:
            del self._recent[allowance]
            allowance.forget_window()
            if allowance.limits.has_budget:
                self._kept.add(allowance)


def _wish(ticket: Ticket, places: dict[Allowance, int]) -> Wish:
    """The ticket as the store is asked for it. Its accounts are added to `places`, the report's claims."""
    wish = Wish([], ticket.reserved, ticket.estimate)
    for allowance in ticket.allowances:
        if allowance.is_limited:
            wish.claims.append(places.setdefault(allowance, len(places)))
    return wish


def _has_spends(report: Report) -> bool:
    return bool(report.settlement and report.settlement.spends)


def _as_store_error(error: Exception) -> StoreError:
    if isinstance(error, TimeoutError):
        return StoreError("the store did not answer within a second.")
    return error if isinstance(error, StoreError) else StoreError(repr(error))
