"""Reads pages from the store for all of a worker's readers, many in one call."""

import asyncio

from app.store import answers
from app.store.alarm import Alarm
from app.store.answers.model import Page
from app.store.base import Store, StoreError
from app.store.outage import Outage

MAX_BATCH = 64

Wish = tuple[tuple[str, int], asyncio.Future[Page | None]]


class Poller:
    def __init__(self, store: Store, outage: Outage) -> None:
        self._store = store
        self._outage = outage
        self._alarm = Alarm()
        self._wishes: list[Wish] = []

    async def read(self, answer_id: str, offset: int, within: float = 0) -> Page | None:
        """None if the store failed. The read waits at most `within` seconds for others to share its call."""
        page: asyncio.Future[Page | None] = asyncio.get_running_loop().create_future()
        self._wishes.append(((answer_id, offset), page))
        self._alarm.ring_within(within)
        return await page

    async def run(self) -> None:
        while True:
            await self._alarm.wait()
            wishes, self._wishes = self._wishes, []
            try:
                for at in range(0, len(wishes), MAX_BATCH):
                    await self._grant(wishes[at : at + MAX_BATCH])
            except StoreError as error:
                self._outage.note_failure(error)
                for _, page in wishes + self._wishes:
                    if not page.done():
                        page.set_result(None)
                self._wishes = []

    async def _grant(self, wishes: list[Wish]) -> None:
        pages = await answers.read(self._store, [place for place, _ in wishes])
        for (_, wanted), page in zip(wishes, pages, strict=True):
            if not wanted.done():  # It is cancelled if its client has left.
                wanted.set_result(page)
