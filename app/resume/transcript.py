"""An answer on the worker that is writing it. It holds the bytes that the store or a reader still lacks."""

import asyncio
from collections.abc import Callable
from time import monotonic

from adapters.errors import GatewayError
from app.resume import errors
from app.resume.frames import KEEPALIVE, start_of_last, with_ids
from app.resume.head import Head, encode_head
from app.resume.records import body_cipher, record
from app.settings.resume import ResumeSettings
from app.store.answers.model import PAGE_BYTES, Page, Receipt, Update

# If the store cannot take an answer, memory holds it for readers up to this many bytes behind the fastest.
MAX_LAG = 32 * 2**20
MAX_UPDATE_BYTES = 2**20
FULL_RECORD_BYTES = 64 * 1024


class Follower:
    """A reader's place in a transcript."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
        # While the reader has caught up, this sends it each new event, and returns False if it falls behind.
        # Those events are not encrypted yet, so `offset` moves past them only once they are.
        self.write: Callable[[bytes], bool] | None = None
        self.has_news = asyncio.Event()


class Transcript:
    def __init__(
        self, answer_id: str, secret: str, head: Head, settings: ResumeSettings, client: str = ""
    ) -> None:
        self.id = answer_id
        self.client = client  # Whose share of the room it takes.
        self.secret = secret
        self.head = head
        self.settings = settings
        self.has_output = False
        self.is_whole = False  # Its last byte has been written.
        self.has_ended = False  # The end has gone to the store, so readers may now get it too.
        self.is_lost = False  # It will not be in the store, so only those who are reading it get it.
        self.read_elsewhere_at = float("-inf")
        self.stop_reason: GatewayError | None = None
        self.is_over = asyncio.Event()  # It has ended, or has a `stop_reason`.
        self._cipher = body_cipher(answer_id, secret)
        self._open_record = bytearray()  # The latest events, which are not encrypted yet.
        self._record_id = b"%b-0" % answer_id.encode()
        self._tail = bytearray()  # The end of the body: the records that the store or a reader lacks.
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
        piece = frames if frames == KEEPALIVE else with_ids(frames, self._record_id, len(self._open_record))
        self._open_record += piece
        behind = [each for each in self._followers if not (each.write and each.write(piece))]
        if behind or len(self._open_record) >= FULL_RECORD_BYTES:
            self._fall_behind(behind)

    def _fall_behind(self, followers: list[Follower]) -> None:
        """Wakes the readers that cannot take events live. They read on from a record's start."""
        if len(self._open_record) >= FULL_RECORD_BYTES or any(each.write for each in followers):
            self._close_record()
        for follower in followers:
            follower.write = None
            follower.has_news.set()

    @property
    def has_room(self) -> bool:
        """Whether the relay may go on. If the store takes no more, it waits for the fastest reader."""
        if not (self.is_lost and self._followers):
            return True
        return any(self._size - follower.offset <= PAGE_BYTES for follower in self._followers)

    async def wait_for_room(self) -> None:
        while not self.has_room:
            self._was_read.clear()
            await self._was_read.wait()

    def write_last(self, piece: bytes) -> None:
        """Adds the answer's last bytes. Readers do not get them until `end` is called."""
        self.is_whole = True
        self._close_record()
        if self.head.is_stream:
            # The last event gets a record of its own, since a GET of a response reads only that one.
            if last := start_of_last(piece):
                self._append(with_ids(piece[:last], self._record_id, 0))
            piece = with_ids(piece[last:], self._record_id, 0)
            self.head.last_event, self._is_head_saved = self._size, False
        self._append(piece, is_last=True)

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
        """The body from `offset` on, or None if those bytes have left memory and are only in the store."""
        self._was_read.set()
        self._close_record()
        if offset < (start := self._start):
            return Page("lost") if self.is_lost else None
        if self.is_whole and not self.has_ended:
            return Page("open")
        piece = bytes(self._tail[offset - start : offset - start + PAGE_BYTES])
        return Page("ended" if self.has_ended and offset + len(piece) >= self._size else "open", piece=piece)

    # The store's side.

    @property
    def unsaved_bytes(self) -> int:
        return 0 if self.is_lost else self._size + len(self._open_record) - self._saved

    def update(self) -> Update:
        self._close_record()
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
        """Takes in the store's receipt for an update."""
        if update.head:  # The head may have changed again while the update was on its way.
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

    def _close_record(self) -> None:
        if plain := bytes(self._open_record):
            self._open_record.clear()
            self._append(plain)
            for follower in self._followers:
                if follower.write:
                    follower.offset = self._size

    def _append(self, plain: bytes, is_last: bool = False) -> None:
        encrypted = record(self._cipher, plain, self._size, is_last)
        self._tail += encrypted
        self._size += len(encrypted)
        self._record_id = b"%b-%d" % (self.id.encode(), self._size)
        if self.is_lost or self._size > self.settings.max_answer_bytes:
            self.lose()

    def _trim(self) -> None:
        offsets = [min(follower.offset, self._size) for follower in self._followers]
        if self.is_lost:
            needed = max(min(offsets), max(offsets) - MAX_LAG) if offsets else self._size
        else:
            needed = min([self._saved, *offsets])
        del self._tail[: max(needed - self._start, 0)]
