"""What every API request passes: access and limits on its way in, the log and metrics on its way out."""

import asyncio
from collections.abc import Awaitable, Callable

from starlette.types import Receive, Scope, Send

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.observability.log import log_request
from app.observability.metrics import Metrics
from app.observability.record import Record
from app.relay.client import SEND_NOW, Client
from app.relay.exchange import Exchange, shutting_down
from app.server.access import Access
from app.server.intake import read_json
from app.settings.server import ServerSettings

# It gets the JSON body of a POST, or else the path's parameters, and returns the work that answers.
# That is two steps so that the body can be freed while a long answer streams.
Handler = Callable[[Exchange, Json], Awaitable[None]]


def headers_of(scope: Scope) -> dict[str, str]:
    """A header that is there several times becomes one list, as HTTP defines it."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


class Gate:
    def __init__(self, limits: ServerSettings, access: Access, metrics: Metrics) -> None:
        self._limits = limits
        self._access = access
        self._metrics = metrics
        self._open = 0

    async def serve(self, route: str, handler: Handler, scope: Scope, receive: Receive, send: Send) -> None:
        record = Record(route)
        client = Client(send, record.id, scope.get("extensions", {}).get(SEND_NOW))
        self._open += 1
        self._metrics.open_streams.inc()
        try:
            await (await self._admit(handler, scope, receive, client, record))
        except (Exception, asyncio.CancelledError) as failure:
            error = record.note_failure(failure if isinstance(failure, Exception) else shutting_down())
            if client.status is None:
                await client.refuse(error)
        finally:
            self._open -= 1
            self._metrics.open_streams.dec()
            record.status = client.status
            self._metrics.observe(record)
            log_request(record)

    async def _admit(
        self, handler: Handler, scope: Scope, receive: Receive, client: Client, record: Record
    ) -> Awaitable[None]:
        headers = headers_of(scope)
        caller = self._access.admit(scope["method"], headers)
        record.client = caller.name
        if self._open > self._limits.max_open_requests:
            message = f"{self._limits.max_open_requests} requests are open (`server.max_open_requests`)."
            raise GatewayError(503, "gateway_overloaded", message, headers={"retry-after": "1"})
        if scope["method"] == "POST":
            fields = await read_json(receive, headers, self._limits)
        else:
            fields = scope.get("path_params", {})
        return handler(Exchange(caller, client, record, receive), fields)
