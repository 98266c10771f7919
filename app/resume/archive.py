"""A worker's way to all resumable answers: those that it is writing, and those in the store."""

import asyncio
from collections.abc import Awaitable

from app.resume import errors
from app.resume.cursor import Cursor
from app.resume.head import encode_head
from app.resume.poller import Poller
from app.resume.saver import Saver
from app.resume.transcript import Transcript
from app.store import answers
from app.store.answers.model import Opening, Terms
from app.store.base import Store, StoreError
from app.store.outage import Outage, store_unavailable

# A background response can be read only from the store, so it is refused past this fraction of `max_bytes`.
NEARLY_FULL = 0.9


class Archive:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._outage = Outage("answers")
        self.saver = Saver(store, self._outage)
        self._poller = Poller(store, self._outage)
        self._tasks: list[asyncio.Task[None]] = []

    def start(self) -> None:
        """Starts saving and polling, once. It must run in the worker's own process and event loop."""
        if not self._tasks:
            self._tasks = [asyncio.create_task(self.saver.run()), asyncio.create_task(self._poller.run())]

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self.saver.transcripts:
            await self.saver.save_all()

    async def begin(self, transcript: Transcript) -> str:
        """The id of the answer that has the transcript's key: its own, or an earlier one's. Raises a 503."""
        self.start()
        head, settings = transcript.head, transcript.settings
        opening = Opening(transcript.id, head.key, encode_head(head), transcript.client)
        terms = Terms(settings.keep, int(settings.max_bytes * NEARLY_FULL))
        try:
            async with asyncio.timeout(self._outage.timeout):
                answer_id, has_room = await answers.begin(self._store, opening, terms)
        except StoreError as error:
            self._outage.note_failure(error)
            raise store_unavailable() from None
        except TimeoutError:
            raise store_unavailable() from None
        if answer_id == transcript.id:
            self.saver.transcripts[answer_id] = transcript
            if head.is_background and not has_room:
                transcript.stop(errors.store_full())
        return answer_id

    def cursor(self, answer_id: str, offset: int = 0) -> Cursor:
        self.start()
        return Cursor(answer_id, offset, self.saver.transcripts.get(answer_id), self._poller)

    def first_cursor(self, transcript: Transcript) -> Cursor:
        """A cursor for the client that started the answer. It works even if the store fails."""
        cursor = Cursor(transcript.id, 0, transcript, self._poller)
        cursor.unlock(transcript.secret)
        return cursor

    async def cancel(self, answer_id: str) -> None:
        """Stops the answer, here or on the worker that is writing it. Raises a 503."""
        if transcript := self.saver.transcripts.get(answer_id):
            transcript.stop(errors.cancelled())
        else:
            await self._change(answers.cancel(self._store, answer_id))

    async def delete(self, answer_id: str) -> None:
        """Removes an answer that has ended or been cancelled. Raises a 503."""
        if transcript := self.saver.transcripts.get(answer_id):
            transcript.lose()
        await self._change(answers.delete(self._store, answer_id))

    async def _change(self, step: Awaitable[None]) -> None:
        try:
            await step
        except StoreError as error:
            self._outage.note_failure(error)
            raise store_unavailable() from None
