"""Sends one request the way that the server would, with this process in the place of its client."""

import asyncio
import math
import signal
from collections.abc import Callable, Iterable

from adapters.deltas import Delta
from adapters.errors import GatewayError
from adapters.json_values import Json
from adapters.translation.defaults import with_defaults
from app.apis.base import NO_URL, ClientApi, Url, Writer
from app.capture.format import Capture
from app.capture.recording import Recording
from app.doctor.recorder import Recorder
from app.observability.record import Record
from app.relay.generation import Generation
from app.relay.job import Exchange
from app.relay.mend_memory import MendMemory
from app.relay.relay import Relay
from app.routing.health import Health
from app.routing.names import Routing
from app.routing.route import Route
from app.settings.root import Settings
from app.upstream.caller import Caller
from app.upstream.transport import Transport
from app.upstream.upstream import create_upstreams

ONE_QUIET_TRY = {
    "retries": 0,
    "continuations": 0,
    "hold": "nothing",
    "keepalive_interval": 0,
    "heartbeat_interval": 0,
}


class Probe:
    """It is also the relay's `Keeper`, which is how it gets the recording of the reply."""

    max_bytes = math.inf

    def __init__(self, show: Callable[[Delta], None]) -> None:
        self.vendor = ""  # The one that reads the capture.
        self.capture: Capture | None = None
        self.error: GatewayError | None = None
        self._show = show

    async def run(
        self,
        settings: Settings,
        api: ClientApi,
        body: Json,
        headers: dict[str, str],
        caller: Caller,
        url: Url = NO_URL,
    ) -> None:
        """Asks the first target only. Raises `GatewayError` for a request that no upstream is given."""
        record, client = Record("probe"), Recorder(api)
        request, _ = api.accept(body, headers, record.id, url)
        async with Transport() as transport:
            whole = Routing(settings, create_upstreams(settings, transport)).route(request.model, caller)
            route = Route(whole.vendor, fallbacks=whole.targets[:1])
            request = with_defaults(request, whole.defaults)
            upstream = route.fallbacks[0].upstream
            upstream.stream = upstream.stream.model_copy(update=ONE_QUIET_TRY)
            # Ctrl-C is a client that leaves, so a stream that hangs still gets its verdict.
            asyncio.get_running_loop().add_signal_handler(signal.SIGINT, client.leave)
            exchange = Exchange(caller, {}, client, record)
            job = Generation(exchange, request, Shown(self._show), route, MendMemory(), self)
            await Relay(job, route, Health()).run()
        self.vendor = (self.capture and self.capture.head.vendor) or upstream.settings.vendor
        self.error = record.attempts[-1].error

    def offer(self, recording: Recording, request_id: str, attempt: int) -> str | None:
        self.capture = recording.capture()
        return None


class Shown(Writer):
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
