"""An answer on the worker that is writing it. It holds the bytes that the store or a reader still lacks."""

import asyncio
from collections.abc import Callable
from time import monotonic

from adapters.errors import GatewayError
from app.resume import errors
from app.resume.frames import KEEPALIVE, start_of_last, with_ids
from app.resume.head import Head, encode_head
from app.settings.resume import ResumeSettings
from app.store.answers.model import PAGE_BYTES, Page, Receipt, Update

# Once an answer is lost, the store cannot help a reader that is this far behind the fastest one.
MAX_LAG = 32 * 2**20
MAX_UPDATE_BYTES = 2**20


class Follower:
    """A reader's place in a transcript."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
        # Set while it has caught up: it takes new events at once, and says whether it could take more.
        self.write: Callable[[bytes], bool] | None = None
        self.has_news = asyncio.Event()


class Transcript:
    def __init__(self, answer: str, head: Head, settings: ResumeSettings) -> None:
        self.id = answer
        self.head = head
        self.settings = settings
        self.has_output = False
        self.is_whole = False  # Its last byte is here,
        self.has_ended = False  # and readers may have it.
        self.is_lost = False  # It will not be in the store, so only those who are reading it get it.
        self.read_elsewhere_at = float("-inf")
        self.stop_reason: GatewayError | None = None
        self.is_over = asyncio.Event()  # It has ended, or has a `stop_reason`.
        self._marker = answer.encode()
        self._tail = bytearray()
        self._size = self._saved = 0
        self._is_head_saved = False
        self._followers: list[Follower] = []
        self._left_at = monotonic()
        self._was_read = asyncio.Event()

    # The relay's side.

    def begin(self, status: int, headers: dict[str, str], is_stream: bool) -> None:
        self.head.status, self.head.headers, self.head.is_stream = status, headers, is_stream
        self._is_head_saved = False

    def write(self, frames: bytes) -> None:
        piece = frames if frames == KEEPALIVE else with_ids(frames, self._marker, self._size)
        self._append(piece)
        for follower in self._followers:
            if write := follower.write:
                follower.offset = self._size
                if write(piece):
                    continue
                follower.write = None
            follower.has_news.set()

    @property
    def has_room(self) -> bool:
        """With no store to take the bytes, the fastest reader sets the pace."""
        if not (self.is_lost and self._followers):
            return True
        return any(self._size - follower.offset <= PAGE_BYTES for follower in self._followers)

    async def wait_for_room(self) -> None:
        while not self.has_room:
            self._was_read.clear()
            await self._was_read.wait()

    def write_last(self, piece: bytes) -> None:
        """Readers get nothing more until `end`."""
        if self.head.is_stream:
            piece = with_ids(piece, self._marker, self._size)
            self.head.last_event = self._size + start_of_last(piece)
            self._is_head_saved = False
        self.is_whole = True
        self._append(piece)

    def end(self) -> None:
        self.has_ended = True
        self.is_over.set()
        for follower in self._followers:
            follower.has_news.set()

    def stop(self, reason: GatewayError) -> None:
        """Asks the relay to end the answer with this error."""
        if not (self.is_whole or self.stop_reason):
            self.stop_reason = reason
            self.is_over.set()

    # The readers' side.

    def join(self, follower: Follower) -> None:
        self._followers.append(follower)

    def leave(self, follower: Follower) -> None:
        self._followers.remove(follower)
        self._left_at = monotonic()
        self._was_read.set()
        self.stop_if_unwanted()

    def page(self, offset: int) -> Page | None:
        """None if those bytes are now in the store alone."""
        self._was_read.set()
        if offset < (start := self._start):
            return Page("lost") if self.is_lost else None
        if self.is_whole and not self.has_ended:
            return Page("open")
        piece = bytes(self._tail[offset - start : offset - start + PAGE_BYTES])
        return Page("ended" if self.has_ended and offset + len(piece) >= self._size else "open", piece=piece)

    # The store's side.

    @property
    def unsaved_bytes(self) -> int:
        return 0 if self.is_lost else self._size - self._saved

    def update(self) -> Update:
        at = self._saved - self._start
        piece = b"" if self.is_lost else bytes(self._tail[at : at + MAX_UPDATE_BYTES])
        return Update(
            id=self.id,
            head=b"" if self._is_head_saved else encode_head(self.head),
            offset=self._saved,
            piece=piece,
            state="ended" if self.is_whole and len(piece) == self.unsaved_bytes else "open",
            is_lost=self.is_lost,
            has_output=self.has_output,
            is_found_by_id=self.head.is_background and self.head.is_stream,
        )

    def hear(self, update: Update, receipt: Receipt) -> None:
        if update.head:  # It may have changed again in the meantime.
            self._is_head_saved = update.head == encode_head(self.head)
        self.read_elsewhere_at = monotonic() - receipt.unread_for
        if receipt.is_cancelled:
            self.stop(errors.cancelled())
        if receipt.is_lost or receipt.size < self._start:  # A store that fails over can forget bytes.
            self.lose()
        else:
            self._saved = receipt.size
            self._trim()

    def lose(self) -> None:
        self.is_lost = True
        self._trim()
        self.stop_if_unwanted()

    def stop_if_unwanted(self) -> None:
        if self._followers:
            return
        unread_for = monotonic() - max(self._left_at, self.read_elsewhere_at)
        if self.is_lost:
            self.stop(errors.out_of_reach())
        elif unread_for > self.settings.unattended and not self.head.is_background:
            self.stop(errors.unattended(self.settings.unattended))

    @property
    def _start(self) -> int:
        return self._size - len(self._tail)

    def _append(self, piece: bytes) -> None:
        self._tail += piece
        self._size += len(piece)
        if self.is_lost or self._size > self.settings.max_answer_bytes:
            self.lose()

    def _trim(self) -> None:
        offsets = [min(follower.offset, self._size) for follower in self._followers]
        if self.is_lost:
            needed = max(min(offsets), max(offsets) - MAX_LAG) if offsets else self._size
        else:
            needed = min([self._saved, *offsets])
        del self._tail[: max(needed - self._start, 0)]
