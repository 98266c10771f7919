"""What every API request passes: access and limits on its way in, the log and metrics on its way out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import NamedTuple

from starlette.types import Receive, Scope, Send

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.accounting.accounts import Accounts
from app.accounting.labels import tag_of, user_of
from app.apis.base import OPENAI, Dialect, Url
from app.apis.forwarded.form import read_form
from app.errors import as_error
from app.observability.record import Record
from app.offload import LARGE_BODY_BYTES, offload_if
from app.relay.job import Exchange
from app.resume.handlers import KEY, LAST_EVENT_ID
from app.server.access import Access
from app.server.http.line import LINE, Line
from app.server.http.sink import AsgiSink
from app.server.intake import read_body, read_json
from app.server.room import Seat
from app.server.worker import Worker
from app.settings.root import Settings
from app.upstream.caller import Caller, whose_share

# A handler is called with the JSON body or, on a route without one, with the path's parameters. It returns an
# awaitable that sends the response. These are two steps so that the body can be freed while a stream runs.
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
    path: str  # Empty for the refusal of a request that found no route.
    handler: Handler
    dialect: Dialect = OPENAI
    has_body: bool = False
    takes_form: bool = False  # Whether it takes a multipart form as well as JSON.

    def has_form(self, headers: Mapping[str, str]) -> bool:
        return self.takes_form and headers.get("content-type", "").lower().startswith("multipart/form-data")

    @property
    def name(self) -> str:
        return self.path.replace(":path", "")


class Gate:
    def __init__(self, settings: Settings, access: Access, accounts: Accounts | None, worker: Worker) -> None:
        self._limits = settings.server
        self._whose_share = whose_share(settings)
        self._resumes = bool(settings.resume.keep)
        self._access = access
        self._accounts = accounts
        self._worker = worker

    async def serve(
        self, route: ApiRoute, record: Record, scope: Scope, receive: Receive, send: Send
    ) -> None:
        line = scope.get(LINE) or Line()
        sink = AsgiSink(receive, send, line, route.dialect)
        sink.headers |= dict.fromkeys(route.dialect.request_id_headers, record.id)
        seat = None
        self._worker.begin_request()
        try:
            headers, scope["headers"] = headers_of(scope), []  # A long stream should not hold them twice.
            url = Url(scope["path"], scope.get("path_params", {}), scope["query_string"])
            caller = self._admit(route, scope["method"], url, headers, record)
            share = self._whose_share(caller)
            seat = self._worker.room.enter(share, bool(share), self._limits)
            exchange = Exchange(caller, headers, sink, record, url, seat)
            if route.has_body:
                await self._handle(route, exchange, await self._read(route, exchange, receive, line, seat))
            else:
                await route.handler(exchange, scope.get("path_params", {}))
        except (Exception, asyncio.CancelledError) as failure:
            error = as_error(failure, record.id)
            record.note_error(error)
            if sink.status is None:
                await sink.refuse(error)
        finally:
            if seat:
                seat.leave()
            record.status = sink.status
            self._worker.end_request(record)
        await sink.break_off_if_unended()

    def _admit(
        self, route: ApiRoute, method: str, url: Url, headers: dict[str, str], record: Record
    ) -> Caller:
        record.method, record.client_request_id = method, headers.get("x-request-id")
        record.traceparent, record.tracestate = headers.get("traceparent"), headers.get("tracestate")
        try:
            has_json = route.has_body and not route.has_form(headers)
            caller = self._access.admit(has_json, headers, route.dialect, url)
        except GatewayError as refusal:
            if route.path or refusal.status != 401:
                raise
            return Caller()  # An unknown path gets its 404, since a 401 would wrongly blame the key.
        record.client, record.key, record.tag = caller.name, caller.key_name, tag_of(headers)
        return caller

    async def _read(
        self, route: ApiRoute, exchange: Exchange, receive: Receive, line: Line, seat: Seat
    ) -> Json:
        """Reads the body, and meanwhile counts the request towards its client's `max_open_requests`.

        That place is given back here, since the handler then checks all of the client's limits itself.
        """
        headers, place = exchange.headers, None
        if self._accounts:
            may_resume = self._resumes and (KEY in headers or LAST_EVENT_ID in headers)
            may_take_long = float(headers.get("content-length", "inf")) > LARGE_BODY_BYTES
            place = await self._accounts.take_place(exchange.caller, not may_resume, may_take_long)
        try:
            pieces = await read_body(receive, headers, self._limits, seat, line.has_whole_request)
            if route.has_form(headers):
                return await offload_if(seat.is_large(), read_form, pieces, headers["content-type"])
            return await read_json(pieces, self._limits, seat.is_large())
        finally:
            if place:
                place.release()

    def _handle(self, route: ApiRoute, exchange: Exchange, body: Json) -> Awaitable[None]:
        if user_from := self._access.user_from.get(exchange.caller.name or ""):
            exchange.record.user = user_of(user_from, exchange.headers, body)
        return route.handler(exchange, body)


class Gated:
    """An ASGI app, since starlette would wrap a function's `send` in layers that each event pays for."""

    def __init__(self, gate: Gate, route: ApiRoute) -> None:
        self._gate, self._route, self._name = gate, route, route.name

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return self._gate.serve(self._route, Record(self._name), scope, receive, send)
