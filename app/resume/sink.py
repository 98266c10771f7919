"""The sink of a resumable answer. To the relay it is a client that never leaves."""

from adapters.errors import GatewayError
from app.apis.base import Dialect, Writer
from app.relay.sink import Sink
from app.resume.frames import KEEPALIVE
from app.resume.saver import Saver
from app.resume.transcript import Transcript


class StoringSink(Sink):
    def __init__(self, transcript: Transcript, saver: Saver, dialect: Dialect) -> None:
        super().__init__(dialect)
        self.wants_early_frame = transcript.head.is_background  # Its client is waiting for the response's id.
        self._transcript = transcript
        self._saver = saver

    async def interruption(self) -> GatewayError | None:
        await self._transcript.is_over.wait()
        return self._transcript.stop_reason

    def commit(self) -> None:
        self._transcript.has_output = True

    async def respond(self, body: bytes, status: int = 200, content_type: str = "application/json") -> None:
        self._begin(status, is_stream=False)
        await self._finish(body)

    def write(self, frames: bytes) -> bool:
        """Keepalives are stored like any frame, so that the answer's readers need no timers of their own."""
        is_first = not self.is_streaming
        if is_first:
            self._begin(200, is_stream=True)
        self._transcript.write(KEEPALIVE if frames == Writer.keepalive else frames)
        if is_first and self.wants_early_frame:
            self._saver.hurry(self._transcript)  # Its client may now ask another replica for this id.
        return self._transcript.has_room

    @property
    def is_behind(self) -> bool:
        return not self._transcript.has_room

    async def drain(self) -> None:
        await self._transcript.wait_for_room()

    async def end(self, frames: bytes) -> None:
        if not self.is_streaming:
            self._begin(200, is_stream=True)
        await self._finish(frames)

    def _begin(self, status: int, is_stream: bool) -> None:
        self.status, self.is_streaming = status, is_stream
        self._transcript.begin(status, dict(self.headers), is_stream)

    async def _finish(self, last: bytes) -> None:
        self._transcript.write_last(last)
        try:
            # The end is saved before the client sees it. Else a client that retries a failed request at once
            # could find its `Idempotency-Key` still taken.
            await self._saver.save_end(self._transcript)
        finally:
            self._transcript.end()
