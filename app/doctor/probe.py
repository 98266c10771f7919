"""Sends one request the way that the server would, with this process in the place of its client."""

import asyncio
import math
import signal
from collections.abc import Callable, Iterable

from starlette.types import Message

from adapters.deltas import Delta
from adapters.errors import GatewayError
from adapters.json_values import Json
from app.apis.chat import ChatApi
from app.capture.format import Capture
from app.capture.recording import Recording
from app.observability.record import Record
from app.relay.client import Client
from app.relay.exchange import Exchange
from app.relay.relay import Relay
from app.relay.routing import Routing
from app.settings.root import Settings
from app.upstream.caller import Caller
from app.upstream.transport import create_client
from app.upstream.upstream import create_upstreams

ONE_QUIET_TRY = {"retries": 0, "keepalive_interval": 0, "heartbeat_interval": 0}


class Probe(Client):
    """To the relay it is both the client and the keeper of recordings."""

    max_bytes = math.inf

    def __init__(self, show: Callable[[Delta], None]) -> None:
        self.record = Record("probe")
        super().__init__(self._discard, self.record.id)
        self.capture: Capture | None = None
        self.error: GatewayError | None = None
        self._show = show
        self._is_over = asyncio.Event()

    async def run(self, settings: Settings, body: Json, caller: Caller) -> None:
        """Asks the first target only. Raises `GatewayError` for a request that no upstream is given."""
        request, _ = ChatApi().accept(body, {}, self.record.id)
        async with create_client() as client:
            target = Routing(settings, create_upstreams(settings, client)).targets(request.model, caller)[0]
            target.upstream.stream = target.upstream.stream.model_copy(update=ONE_QUIET_TRY)
            target.upstream.keeper = self
            # Ctrl-C is a client that leaves, so a stream that hangs still gets its verdict.
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, self._is_over.set)
            exchange = Exchange(caller, self, self.record, self._receive)
            await Relay(exchange, request, Shown(self._show), [target]).run()

    def offer(self, recording: Recording, record: Record, is_faulty: bool) -> None:
        self.capture = recording.capture()

    async def write(self, frames: bytes, is_last: bool = False) -> None:
        if is_last:
            self.is_done = True
            self._is_over.set()

    async def refuse(self, error: GatewayError) -> None:
        self.error = error
        await self.write(b"", is_last=True)

    async def _receive(self) -> Message:
        await self._is_over.wait()
        return {"type": "http.disconnect"}

    async def _discard(self, message: Message) -> None:
        pass


class Shown:
    """A writer that shows the deltas, and so has no frames to send."""

    def __init__(self, show: Callable[[Delta], None]) -> None:
        self._show = show

    def write(self, deltas: Iterable[Delta]) -> bytes:
        for delta in deltas:
            self._show(delta)
        return b""

    whole = write

    def heartbeat(self) -> bytes:
        return b""

    def fail(self, error: GatewayError) -> bytes:
        return b""
