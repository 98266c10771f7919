"""What every API request passes: access and limits on its way in, the log and metrics on its way out."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from starlette.types import Receive, Scope, Send

from adapters.json_values import Json
from app.accounting.labels import tag_of, user_of
from app.apis.base import OPENAI, Dialect, Url
from app.errors import as_error, overloaded, shutting_down
from app.observability.record import Record
from app.relay.job import Exchange
from app.relay.sink import Sink
from app.server.access import Access
from app.server.body_budget import Hold
from app.server.http.sink import SEND_NOW, AsgiSink
from app.server.intake import read_json
from app.server.worker import Worker
from app.settings.server import ServerSettings

# It gets the JSON body, or without one the path's parameters, and returns the work that answers.
# That is two steps so that the body can be freed while a long answer streams.
Handler = Callable[[Exchange, Json], Awaitable[None]]


def headers_of(scope: Scope) -> dict[str, str]:
    """A header that is there several times becomes one list, as HTTP defines it."""
    headers: dict[str, str] = {}
    for raw_name, raw_value in scope["headers"]:
        name, value = raw_name.decode("latin-1"), raw_value.decode("latin-1")
        headers[name] = f"{headers[name]},{value}" if name in headers else value
    return headers


class ApiRoute(NamedTuple):
    verb: str
    path: str
    handler: Handler
    dialect: Dialect = OPENAI
    has_body: bool = False

    @property
    def name(self) -> str:
        return self.path.replace(":path", "")


class Gate:
    def __init__(self, limits: ServerSettings, access: Access, worker: Worker) -> None:
        self._limits = limits
        self._access = access
        self._worker = worker

    async def serve(
        self, route: ApiRoute, record: Record, scope: Scope, receive: Receive, send: Send
    ) -> None:
        sink = AsgiSink(receive, send, scope.get("extensions", {}).get(SEND_NOW), route.dialect)
        sink.headers |= dict.fromkeys(route.dialect.request_id_headers, record.id)
        hold = self._worker.bodies.hold()
        self._worker.begin_request()
        try:
            exchange = self._admit(route, scope, sink, record, hold)
            if route.has_body:
                await self._handle(
                    route, exchange, await read_json(receive, exchange.headers, self._limits, hold)
                )
            else:
                await route.handler(exchange, scope.get("path_params", {}))
        except (Exception, asyncio.CancelledError) as failure:
            error = as_error(failure, record.id) if isinstance(failure, Exception) else shutting_down()
            record.note_error(error)
            if sink.status is None:
                await sink.refuse(error)
        finally:
            hold.release()
            record.status = sink.status
            self._worker.end_request(record)

    def _handle(self, route: ApiRoute, exchange: Exchange, body: Json) -> Awaitable[None]:
        if user_from := self._access.user_from.get(exchange.caller.name or ""):
            exchange.record.user = user_of(user_from, exchange.headers, body)
        return route.handler(exchange, body)

    def _admit(self, route: ApiRoute, scope: Scope, sink: Sink, record: Record, hold: Hold) -> Exchange:
        headers = headers_of(scope)
        record.method, record.client_request_id = scope["method"], headers.get("x-request-id")
        record.traceparent, record.tracestate = headers.get("traceparent"), headers.get("tracestate")
        url = Url(scope["path"], scope.get("path_params", {}), scope["query_string"])
        caller = self._access.admit(route.has_body, headers, route.dialect, url)
        record.client, record.key, record.tag = caller.name, caller.key_name, tag_of(headers)
        if self._worker.open_requests > self._limits.max_open_requests:
            message = f"{self._limits.max_open_requests} requests are open (`server.max_open_requests`)."
            raise overloaded(message)
        return Exchange(caller, headers, sink, record, url, hold)


class Gated:
    """An ASGI app, since starlette would wrap a function's `send` in layers that each event pays for."""

    def __init__(self, gate: Gate, route: ApiRoute) -> None:
        self._gate, self._route, self._name = gate, route, route.name

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return self._gate.serve(self._route, Record(self._name), scope, receive, send)
