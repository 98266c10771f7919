"""The sink of a resumable answer. To the relay it is a client that never leaves."""

import asyncio
from collections.abc import Callable

from starlette.types import Message

from adapters.errors import GatewayError
from app.apis.base import Dialect
from app.relay.sink import Sink
from app.resume.frames import KEEPALIVE
from app.resume.saver import Saver
from app.resume.transcript import Transcript
from app.settings.stream import StreamSettings


class StoringSink(Sink):
    keepalive = KEEPALIVE  # It is stored too, so readers need no timers of their own.

    def __init__(self, transcript: Transcript, saver: Saver, dialect: Dialect) -> None:
        super().__init__(self._never, self._store, transcript.write, dialect)
        self._transcript = transcript
        self._saver = saver

    async def interruption(self) -> GatewayError | None:
        await self._transcript.is_over.wait()
        return self._transcript.stop_reason

    def commit(self) -> None:
        self._transcript.has_output = True

    def keep_alive(self, settings: StreamSettings, heartbeat: Callable[[], bytes]) -> None:
        super().keep_alive(settings, heartbeat)
        if self._transcript.head.is_background and not self.is_streaming:
            # Its client is waiting for the id. One turn later, a request that cannot be sent has had its 400.
            asyncio.get_running_loop().call_soon(self._announce, heartbeat)

    def _announce(self, heartbeat: Callable[[], bytes]) -> None:
        if not self.is_streaming:
            self._fill(heartbeat())

    async def _store(self, message: Message) -> None:
        transcript = self._transcript
        if message["type"] == "http.response.start":
            is_stream = all(name != b"content-length" for name, _ in message["headers"])
            transcript.begin(message["status"], dict(self.headers), is_stream)
            if transcript.head.is_background:  # Its client may ask any replica for it next.
                self._saver.hurry(transcript)
        elif message.get("more_body"):
            while not transcript.write(message["body"]):
                await transcript.wait_for_room()
        else:
            transcript.write_last(message["body"])
            # The store hears of the end first. Else a retry that follows a failure could find its key taken.
            await self._saver.save_end(transcript)
            transcript.end()

    @staticmethod
    async def _never() -> Message:
        return await asyncio.Future()
