"""One worker's side of the store: it gathers what clients use and ask for, and reports it in batches."""

import asyncio
import os
from collections.abc import Mapping
from contextlib import suppress
from time import monotonic

from msgspec.structs import replace

from app.accounting import periods
from app.accounting.allowance import TICK, Allowance
from app.observability.log import log
from app.settings.clients import ClientSettings
from app.store import counts
from app.store.alarm import Alarm
from app.store.base import TIMEOUT, Store, StoreError
from app.store.counts.model import Report, Spend
from app.store.outage import Outage

RECHECK = 0.025  # For requests that wait for another worker.
RENEW = 5  # Open requests are reported this often, well within the lease.
# Requests and tokens from further back in an outage are dropped, lest they all count in the minute after it.
MAX_BACKLOG = 10
MAX_MODELS = 500  # For each client, since some servers answer under any name.
OTHER_MODELS = "(other)"


class Ledger:
    def __init__(self, store: Store, outage: Outage) -> None:
        self.allowances: dict[str, Allowance] = {}
        self._store = store
        self._outage = outage
        self._worker = ""
        self._number = 0
        self._spends: dict[tuple[str, str, str], Spend] = {}
        self._models: dict[str, set[str]] = {}
        self._active: set[Allowance] = set()
        # Those that are in the report on its way, and whether each has asked for another since.
        self._in_flight: dict[Allowance, bool] = {}
        self._unconfirmed: Report | None = None
        self._reporting = asyncio.Lock()
        self._alarm = Alarm()
        self._task: asyncio.Task[None] | None = None

    def apply(self, clients: Mapping[str, ClientSettings]) -> None:
        for name, limits in clients.items():
            allowance = self.allowances.setdefault(name, Allowance(name, limits))
            if allowance.limits != limits:
                allowance.limits = limits
                allowance.drop_spare()
                if self._task:
                    self._schedule_report(allowance, TICK)

    async def admit(self, allowance: Allowance, may_refuse: bool) -> None:
        """Raises a 429, or `StoreError` if `may_refuse`."""
        if not allowance.limits.has_limits:
            allowance.open += 1  # A reload may give it a limit while this request is open.
            return
        if allowance.take_spare():
            return
        try:
            if self._outage.is_on:
                raise StoreError
            await self._wait_for_turn(allowance)
        except StoreError:
            if may_refuse:
                raise
            allowance.enter()
            self._schedule_report(allowance, TICK)

    def release(self, allowance: Allowance, tokens: int, cost: int) -> None:
        if not allowance.limits.has_limits:
            allowance.open -= 1
            return
        allowance.leave(tokens, cost)
        self._schedule_report(allowance, TICK if allowance.spare else 0)

    def spend(self, client: str, model: str) -> Spend:
        """Today's unreported spend, for the caller to add to."""
        models = self._models.setdefault(client, set())
        if len(models) < MAX_MODELS:
            models.add(model)
        key = (periods.current("day"), client, model if model in models else OTHER_MODELS)
        if not (spend := self._spends.get(key)):
            spend = self._spends[key] = Spend(*key)
            self._report_within(TICK)
        return spend

    async def spent(self, client: str, period: str) -> int:
        """Raises `StoreError`."""
        if self._outage.is_on:
            raise StoreError
        if self._task:
            await self._report()
        return await counts.spent(self._store, period, client)

    async def close(self) -> None:
        if not self._task:
            return
        self._task.cancel()
        await asyncio.wait([self._task])
        for allowance in self._active:
            allowance.drop_spare()
        with suppress(StoreError):
            await self._report()
        if self._unconfirmed or self._spends:
            log.error("spend_not_stored", reason="The store was down when the worker stopped.")

    async def _wait_for_turn(self, allowance: Allowance) -> None:
        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        allowance.waiting.append((monotonic(), turn))
        self._schedule_report(allowance, 0)
        try:
            async with asyncio.timeout(TIMEOUT + 0.05):
                await turn
        except (TimeoutError, asyncio.CancelledError) as interruption:
            if turn.done() and not turn.cancelled() and not turn.exception():
                self.release(allowance, 0, 0)  # It was admitted in the same instant.
            if isinstance(interruption, TimeoutError):
                raise StoreError from None
            raise
        finally:
            del turn  # Its exception's traceback would hold this frame, and so itself.

    def _schedule_report(self, allowance: Allowance, report_within: float) -> None:
        if not report_within and allowance in self._in_flight:
            self._in_flight[allowance] = True  # The store's answer may bring spare permits, and settle it.
            return
        self._active.add(allowance)
        self._report_within(TICK if self._outage.is_on else report_within)

    def _report_within(self, seconds: float) -> None:
        if not self._task:  # Not sooner, since a ledger is made before the workers are forked.
            self._worker, self._task = os.urandom(8).hex(), asyncio.create_task(self._run())
        self._alarm.ring_within(seconds)

    async def _run(self) -> None:
        while True:
            await self._alarm.wait()
            try:
                await self._report()
            except StoreError:
                self._alarm.ring_within(TICK)

    async def _report(self) -> None:
        async with self._reporting:
            try:
                if self._unconfirmed:
                    await counts.report(self._store, self._unconfirmed)
                await self._send_report()
            except StoreError as error:
                self._fail(error)
                raise
            self._outage.note_success()

    async def _send_report(self) -> None:
        allowances, days = list(self._active), list(self._spends.values())
        claims = [allowance.claim() for allowance in allowances]
        months = [replace(spend, period=periods.month_of(spend.period)) for spend in days]
        self._number += 1
        self._spends = {}
        self._unconfirmed = Report(self._worker, self._number, claims, days + months)
        has_asked = self._in_flight = dict.fromkeys(allowances, False)
        try:
            standings = await counts.report(self._store, self._unconfirmed)
        finally:
            self._in_flight = {}
        self._unconfirmed = None
        for allowance, claim, standing in zip(allowances, claims, standings, strict=True):
            allowance.apply_standing(claim, standing)
            if has_asked[allowance] and (allowance.waiting or not allowance.spare):
                self._alarm.ring_within(0)
            elif allowance.waiting:
                self._alarm.ring_within(RECHECK)
            elif allowance.needs_report:
                self._alarm.ring_within(TICK)
            elif allowance.open:
                self._alarm.ring_within(RENEW)
            else:
                self._active.remove(allowance)

    def _fail(self, error: StoreError) -> None:
        self._outage.note_failure(error)
        self._alarm.ring_within(TICK)
        for allowance in self._active:
            allowance.fail_waiting(forget_use=self._outage.seconds > MAX_BACKLOG)
