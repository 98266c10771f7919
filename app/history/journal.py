"""One worker's writer of the history. A request only leaves a note here, and a task saves them in batches."""

import asyncio
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from time import monotonic, time

from adapters.json_values import Json, as_text
from app.history.entries import entry_of
from app.history.status import Status
from app.history.traffic import Tally
from app.observability.record import Record
from app.store import history
from app.store.base import Store, StoreError
from app.store.history.model import STATUS_HOLDS, Batch, Entry
from app.store.outage import Outage

SAVE_INTERVAL = 0.8
MAX_BATCH = 500
MAX_WAITING = 10_000  # While the store is down. Older entries are then only in the log.


class Journal:
    def __init__(self, store: Store, status: Callable[[], Status]) -> None:
        self.keep = 0
        self.status = status
        self._store = store
        self._entries: deque[Entry] = deque(maxlen=MAX_WAITING)
        self._tally = Tally()
        self._worker = ""
        self._number = 0
        self._unconfirmed: Batch | None = None
        self._status_due = 0.0
        self._saving = asyncio.Lock()
        self._outage = Outage("history")

    def note(self, record: Record, line: Json) -> None:
        self._tally.count(record, now := time())
        if self.keep:
            self._entries.append(entry_of(record, line, now))

    async def save(self, is_last: bool = False) -> None:
        """Everything so far. Raises `StoreError`, and then a later call sends it again."""
        async with self._saving:
            await self._send()
            for _ in range(len(self._entries) // MAX_BATCH + 1):
                if is_last or self._entries or self._tally or monotonic() >= self._status_due:
                    self._unconfirmed = self._batch("" if is_last else as_text(self.status()))
                    await self._send()

    async def poll(self) -> None:
        await self._outage.watch(self.save())

    async def close(self) -> None:
        with suppress(StoreError):
            await self.save(is_last=True)

    def _batch(self, status: str) -> Batch:
        self._worker = self._worker or os.urandom(8).hex()  # Not sooner, since workers are forked.
        self._number += 1
        self._status_due = monotonic() + STATUS_HOLDS / 4
        entries = [self._entries.popleft() for _ in range(min(len(self._entries), MAX_BATCH))]
        return Batch(self._worker, self._number, entries, self.keep, self._tally.take(), status)

    async def _send(self) -> None:
        if self._unconfirmed:
            await history.save(self._store, self._unconfirmed)
            self._unconfirmed = None
