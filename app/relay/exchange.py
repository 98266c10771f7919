"""One request and its response, and how work for it is ended when the client leaves or the gateway stops."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from urllib.parse import quote

from msgspec import Struct
from starlette.types import Receive

from adapters.errors import GatewayError
from app.apis.base import Writer
from app.observability.record import Record
from app.relay.client import Client
from app.relay.watchdog import Watchdog
from app.upstream.caller import Caller

MAX_DROPPED_NAMES = 32


class Exchange(Struct):
    caller: Caller
    client: Client
    record: Record
    receive: Receive

    def note_dropped(self, fields: Sequence[str]) -> None:
        """The names come from the client, so they are bounded and quoted."""
        self.record.dropped = [name[:64] for name in fields[:MAX_DROPPED_NAMES]]
        self.client.headers.pop("x-ssegate-dropped", None)
        if fields:
            names = ", ".join(quote(name, safe="[]") for name in self.record.dropped)
            self.client.headers["x-ssegate-dropped"] = names[:1024]

    async def supervise(
        self, work: Callable[[], Awaitable[bytes]], watchdog: Watchdog, writer: Writer | None = None
    ) -> None:
        """End the response with the bytes that `work` returns, or its error. A `writer` makes it a stream.

        The work gets a task of its own, while this one listens for the client's leaving.
        """
        task = asyncio.create_task(self._finish(work, watchdog, writer))
        try:
            await self.receive()  # The body has been read, so this returns only when the response is over.
            if not self.client.is_done:
                watchdog.stop(self.record.note_failure(client_left()))
        except asyncio.CancelledError:
            watchdog.stop(shutting_down())
        await task

    async def _finish(
        self, work: Callable[[], Awaitable[bytes]], watchdog: Watchdog, writer: Writer | None
    ) -> None:
        client = self.client
        try:
            try:
                last = await work()
            finally:
                watchdog.close()
        except Exception as failure:
            error = self.record.note_failure(failure)
            if writer and client.is_streaming:
                await client.write(writer.fail(error), is_last=True)
            else:
                await client.refuse(error)
        else:
            await (client.write(last, is_last=True) if writer else client.respond(last))


def client_left() -> GatewayError:
    return GatewayError(499, "client_closed", "The client closed the connection.")


def shutting_down() -> GatewayError:
    message = "The gateway shut down before the answer was finished. Send the request again."
    return GatewayError(503, "gateway_shutting_down", message, headers={"retry-after": "1"})
