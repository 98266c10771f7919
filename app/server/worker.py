"""What one worker process keeps from request to request, and over a reload of the settings."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cached_property
from time import time

import httpx

from app.accounting.ledger import Ledger
from app.admin.throttle import Throttle
from app.conversations.storage import Storage
from app.history.journal import SAVE_INTERVAL, Journal
from app.history.status import Reload, Status, status_of
from app.keys.fields import limits_of
from app.keys.ring import POLL_INTERVAL, Keyring
from app.observability.metrics import Metrics
from app.observability.record import Record
from app.observability.request_log import log_request
from app.observability.rests import RestReporter
from app.relay.mend_memory import MendMemory
from app.resume.archive import Archive
from app.routing.health import Health
from app.server.process.mailbox import Mailbox
from app.server.room import Room
from app.settings.root import Settings
from app.store import open_store
from app.store.base import Store
from app.store.outage import Outage
from app.upstream.transport import Transport


class Worker:
    """It is made before any fork, so nothing in it connects or starts a task until it is first used."""

    def __init__(self, settings: Settings, transport: httpx.AsyncBaseTransport | None = None) -> None:
        self._store_settings = settings.store  # Only a restart moves the store.
        self.cleanup = AsyncExitStack()  # It is unwound when the last request has ended.
        self.transport = transport or Transport()
        self.metrics = Metrics()
        self.health = Health()
        self.health.on_change = RestReporter(self.health, self.metrics).check
        self.mends = MendMemory()
        self.room = Room()
        self.open_requests = 0
        self.observers: list[Callable[[Record], None]] = [self.metrics.observe]
        self.throttle = Throttle()
        self.last_reload = Mailbox[Reload | None](None)  # With several workers, their supervisor reloads.
        self._started = time()
        self._takes_issued_keys = self._keeps_journal = False

    @cached_property
    def store(self) -> Store:
        store = open_store(self._store_settings)
        self.cleanup.push_async_callback(store.close)
        return store

    @cached_property
    def ledger(self) -> Ledger:
        outage = Outage("limits", self.metrics.store_unavailable.set)
        ledger = Ledger(self.store, outage, is_in_memory=not self._store_settings)
        self.cleanup.push_async_callback(ledger.close)
        return ledger

    @cached_property
    def archive(self) -> Archive:
        archive = Archive(self.store)
        self.cleanup.push_async_callback(archive.close)
        return archive

    @cached_property
    def conversations(self) -> Storage:
        storage = Storage(self.store)
        self.cleanup.push_async_callback(storage.close)
        return storage

    @cached_property
    def keyring(self) -> Keyring:
        return Keyring(self.store)

    @cached_property
    def journal(self) -> Journal:
        journal = Journal(self.store, self._status)
        self.cleanup.push_async_callback(journal.close)
        return journal

    def apply(self, settings: Settings) -> None:
        """Takes over new settings. What clients have used of their limits is kept."""
        self._takes_issued_keys = settings.takes_issued_keys
        self._keeps_journal = bool(settings.history or settings.server.admin_key)
        if self._keeps_journal:
            self.journal.keep = settings.history
        if settings.keeps_accounts:
            self.ledger.apply(settings.clients)

    async def read_keys(self) -> None:
        if self._takes_issued_keys:
            await self.keyring.poll()

    async def follow_keys(self) -> None:
        while True:
            await asyncio.sleep(POLL_INTERVAL)
            await self.read_keys()
            if self._takes_issued_keys:
                await self.follow_some_budgets()

    async def follow_some_budgets(self) -> None:
        keys = [key for key in self.keyring.next_turn() if limits_of(key).has_budget]
        await self.ledger.follow_budgets([(key.client, key.name, limits_of(key)) for key in keys])

    async def save_history(self) -> None:
        while True:
            if self._keeps_journal:
                await self.journal.poll()
            await asyncio.sleep(SAVE_INTERVAL)

    def begin_request(self) -> None:
        self.open_requests += 1
        self.metrics.open_streams.inc()

    def end_request(self, record: Record) -> None:
        self.open_requests -= 1
        self.metrics.open_streams.dec()
        for observe in self.observers:
            observe(record)
        line = log_request(record)
        if self._keeps_journal:
            self.journal.note(record, line)

    def _status(self) -> Status:
        return status_of(self._started, self.open_requests, self.health, self.last_reload.newest())
