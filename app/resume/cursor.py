"""One reader's way through an answer: from the transcript if this worker has it, else from the store."""

import asyncio
from collections.abc import Callable
from time import monotonic

from adapters.errors import GatewayError
from app.resume import errors
from app.resume.frames import END
from app.resume.head import Head, decode_head
from app.resume.poller import Poller
from app.resume.records import Decrypter, body_cipher
from app.resume.transcript import Follower, Transcript
from app.store.answers.model import PAGE_BYTES, Page
from app.store.outage import store_unavailable

POLL = 0.05
QUIET_AFTER, QUIET_POLL = 2.0, 0.2  # A silent answer is polled less often.
PATIENCE = 8.0  # How long a reader that has begun waits for a store that has stopped answering.


class Cursor(Follower):
    """Use it in a `with` block: while it is open, the answer has a reader."""

    head: Head

    def __init__(self, answer_id: str, offset: int, transcript: Transcript | None, poller: Poller) -> None:
        super().__init__(offset)
        self.answer_id = answer_id
        self.secret = ""
        self._start = offset
        self._decrypter: Decrypter | None = None
        self._transcript = transcript
        self._poller = poller
        self._page = Page("open")  # The last one fetched. `read` takes its piece out.
        self._has_caught_up = False
        if transcript:
            self.head = transcript.head
            transcript.join(self)

    def __enter__(self) -> "Cursor":
        return self

    def __exit__(self, *_: object) -> None:
        if self._transcript:
            self._transcript.leave(self)

    @property
    def has_ended(self) -> bool:
        return self._page.state == "ended" and not self._page.piece

    @property
    def error(self) -> GatewayError | None:
        """Why the answer has no more bytes, although it has not ended."""
        if self._page.state == "abandoned":
            return errors.writer_gone()
        return errors.not_kept() if self._page.state in ("lost", "gone") else None

    async def open(self) -> None:
        """Fetches the head. Raises a 404 or a 503."""
        if self._transcript and self._transcript.is_lost:
            self._page = Page("lost")
        elif not await self._fetch():
            raise store_unavailable()
        if self._page.state == "gone":
            raise errors.not_found()

    def unlock(self, secret: str, within: int = 0) -> None:
        """Sets up decryption, before the first read. That read skips `within` bytes of the first record.

        `secret` is empty for an answer that version 0.2 stored, which is not encrypted.
        """
        self.secret = secret
        if secret:
            self._decrypter = Decrypter(body_cipher(self.answer_id, secret), self._start, within)

    async def read(self, write: Callable[[bytes], bool] | None = None) -> bytes:
        """The next bytes, which may be none. Raises if the answer has no more and has not ended.

        While it waits on a transcript, whole events go straight to `write`, until that returns False.
        """
        if self._is_waiting:
            await (self._follow(write) if self._transcript else self._poll())
        piece, self._page.piece = self._page.piece, b""
        if not piece and (error := self.error):
            raise error
        if self._decrypter:
            return self._decrypter.feed(piece, self.offset - len(piece), self.has_ended)
        return piece

    async def read_event(self, begun: bytes = b"") -> bytes:
        """The next event, of which `begun` has been read. The cursor is then of no further use."""
        event, searched = bytearray(begun), 0
        while (end := event.find(END, searched)) < 0:
            if self.has_ended:
                raise errors.not_found()
            searched = max(len(event) - 1, 0)
            event += await self.read()
        return bytes(event[: end + len(END)])

    async def wait_until_over(self) -> None:
        """Waits until the answer has ended or failed. The cursor must be past the end of the body."""
        while self._is_waiting:
            await (self._follow(None) if self._transcript else self._poll())

    @property
    def _is_waiting(self) -> bool:
        return self._page.state == "open" and not self._page.piece

    async def _follow(self, write: Callable[[bytes], bool] | None) -> None:
        self.has_news.clear()
        await self._fetch_patiently()
        if self._is_waiting:
            self.write = write
            try:
                await self.has_news.wait()
            finally:
                self.write = None

    async def _poll(self) -> None:
        started = monotonic()
        await self._fetch_patiently(POLL if self._has_caught_up else 0)
        while self._is_waiting:
            if monotonic() - started > QUIET_AFTER:
                await asyncio.sleep(QUIET_POLL - POLL)
            await self._fetch_patiently(POLL)

    async def _fetch_patiently(self, within: float = 0) -> None:
        deadline = monotonic() + PATIENCE
        while not await self._fetch(within):
            if monotonic() > deadline:
                raise store_unavailable()
            await asyncio.sleep(QUIET_POLL)

    async def _fetch(self, within: float = 0) -> bool:
        """Returns False if the store failed."""
        transcript = self._transcript
        if not (page := transcript and transcript.page(self.offset)):
            if not (page := await self._poller.read(self.answer_id, self.offset, within)):
                return False
            if transcript:  # The store only fills a gap. The transcript says when the answer ends.
                page.state = "open" if page.piece else "lost"
            elif page.head:
                self.head = decode_head(page.head)
        self._page, self._has_caught_up = page, len(page.piece) < PAGE_BYTES
        self.offset += len(page.piece)
        return True
