"""Copies a worker's transcripts to the store: all of them in one call, so an event costs the store little."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from time import monotonic

from app.resume.transcript import MAX_UPDATE_BYTES, Transcript
from app.store import answers
from app.store.alarm import Alarm
from app.store.answers.model import Terms
from app.store.base import TIMEOUT, Store, StoreError
from app.store.outage import Outage

ROUND = 0.5  # Each round renews every lease, and learns of cancels and of readers elsewhere.
FOLLOWED_ROUND = 0.05  # An answer is saved this often while a reader on another worker follows it,
FOLLOWED_FOR = 1.0  # which means that it was read there within this time.
MAX_BATCH = 200
MAX_BATCH_BYTES = 4 * 2**20


class Saver:
    def __init__(self, store: Store, outage: Outage) -> None:
        self.transcripts: dict[str, Transcript] = {}  # Each stays until the store has its end.
        self._store = store
        self._outage = outage
        self._alarm = Alarm()
        self._due: set[Transcript] = set()  # These are saved without waiting for the next round.
        # For each that has ended: an event that is set once it is saved, and when to stop trying.
        self._endings: dict[Transcript, tuple[asyncio.Event, float]] = {}

    def hurry(self, transcript: Transcript) -> None:
        self._due.add(transcript)
        self._alarm.ring_within(0)

    async def save_end(self, transcript: Transcript) -> None:
        """Waits until the store has the answer's end. If the store is down, the end is saved later."""
        if transcript.id not in self.transcripts:
            return
        is_saved = asyncio.Event()
        self._endings[transcript] = is_saved, monotonic() + transcript.settings.keep
        self.hurry(transcript)
        if not self._outage.is_on:
            with suppress(TimeoutError):
                async with asyncio.timeout(TIMEOUT):
                    await is_saved.wait()

    async def run(self) -> None:
        next_round = 0.0
        while True:
            due, self._due = self._due, set()
            if monotonic() >= next_round:
                next_round = monotonic() + ROUND
                await self.save_all()
            elif due:
                await self._save(each for each in due if each.id in self.transcripts)
            wait = max(next_round - monotonic(), 0.001)
            self._alarm.ring_within(min(wait, FOLLOWED_ROUND) if self._due else wait)
            await self._alarm.wait()

    async def save_all(self) -> None:
        """With nothing to save, the call still has the store drop the answers that have expired."""
        await self._save(self.transcripts.values())
        for transcript in self.transcripts.values():
            transcript.stop_if_unwanted()

    async def _save(self, transcripts: Iterable[Transcript]) -> None:
        try:
            for terms, batch in list(_batches(transcripts)) or [(Terms(0, 0), [])]:
                await self._save_batch(batch, terms)
        except StoreError as error:
            self._outage.note_failure(error)
            self._hold_on()
        else:
            self._outage.note_success()

    async def _save_batch(self, batch: list[Transcript], terms: Terms) -> None:
        updates = [transcript.update() for transcript in batch]
        receipts = await answers.save(self._store, updates, terms)
        for transcript, update, receipt in zip(batch, updates, receipts, strict=True):
            transcript.hear(update, receipt)
            has_all = receipt.is_lost or receipt.size == update.offset + len(update.piece)
            if update.state == "ended" and has_all:
                self._forget(transcript)
            elif transcript.is_whole or transcript.unsaved_bytes >= MAX_UPDATE_BYTES:
                self.hurry(transcript)
            elif receipt.unread_for < FOLLOWED_FOR:
                self._due.add(transcript)

    def _hold_on(self) -> None:
        """While the store is down, keeps the answers that wait in memory within `max_bytes` and `keep`.

        Room goes first to the clients that hold the least, so a greedy one loses only its own answers.
        """
        held: Counter[str] = Counter()
        for transcript in self.transcripts.values():
            held[transcript.client] += transcript.unsaved_bytes
        unsaved = 0
        for transcript in sorted(self.transcripts.values(), key=lambda each: held[each.client]):
            if unsaved + transcript.unsaved_bytes > transcript.settings.max_bytes:
                transcript.lose()
            unsaved += transcript.unsaved_bytes
        for transcript, (is_saved, deadline) in list(self._endings.items()):
            is_saved.set()
            if monotonic() > deadline:
                self._forget(transcript)

    def _forget(self, transcript: Transcript) -> None:
        del self.transcripts[transcript.id]
        self._endings.pop(transcript)[0].set()


def _batches(transcripts: Iterable[Transcript]) -> Iterator[tuple[Terms, list[Transcript]]]:
    by_limits = defaultdict(list)  # After a reload, an open answer keeps the terms that it began with.
    for transcript in transcripts:
        by_limits[transcript.settings.keep, transcript.settings.max_bytes].append(transcript)
    for limits, group in by_limits.items():
        batch: list[Transcript] = []
        size = 0
        for transcript in group:
            if len(batch) == MAX_BATCH or size >= MAX_BATCH_BYTES:
                yield Terms(*limits), batch
                batch, size = [], 0
            batch.append(transcript)
            size += min(transcript.unsaved_bytes, MAX_UPDATE_BYTES)
        yield Terms(*limits), batch
