"""What one worker process keeps from request to request, and over a reload of the settings."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import cached_property

import httpx

from app.accounting.ledger import Ledger
from app.conversations.storage import Storage
from app.observability.metrics import Metrics
from app.observability.record import Record
from app.observability.request_log import log_request
from app.observability.rests import RestReporter
from app.relay.mend_memory import MendMemory
from app.resume.archive import Archive
from app.routing.health import Health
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
        self.observers: list[Callable[[Record], None]] = [self.metrics.observe, log_request]

    @cached_property
    def store(self) -> Store:
        store = open_store(self._store_settings)
        self.cleanup.push_async_callback(store.close)
        return store

    @cached_property
    def ledger(self) -> Ledger:
        ledger = Ledger(self.store, Outage("limits", self.metrics.store_unavailable.set))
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

    def apply(self, settings: Settings) -> None:
        """New limits, with the counts kept."""
        if settings.keeps_accounts:
            self.ledger.apply(settings.clients)

    def begin_request(self) -> None:
        self.open_requests += 1
        self.metrics.open_streams.inc()

    def end_request(self, record: Record) -> None:
        self.open_requests -= 1
        self.metrics.open_streams.dec()
        for observe in self.observers:
            observe(record)
