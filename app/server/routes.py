"""The routes, built for one snapshot of the settings."""

import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from functools import partial

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.accounting.accounts import Accounts
from app.apis import CLIENT_APIS
from app.apis.base import OPENAI, Dialect, RoutePurpose
from app.apis.forwarded.routes import FORWARDED_ROUTES, NOT_SERVED
from app.apis.responses import CompactionApi
from app.capture.keeper import FolderKeeper
from app.conversations.routes import ResponseRoutes
from app.conversations.turns import Turns
from app.observability.record import Record
from app.relay.job import Exchange
from app.resume import background
from app.resume.handlers import Generate, Resuming, never_resume
from app.routing.names import Routing
from app.server.access import Access
from app.server.forwarded import Forwarder
from app.server.gate import ApiRoute, Gate, Gated, Handler, headers_of
from app.server.handlers import Handlers
from app.server.models import Models
from app.server.monitoring import monitoring_routes
from app.server.reach import BoundModels
from app.server.usage import usage
from app.server.worker import Worker
from app.settings.root import Settings
from app.upstream.upstream import create_upstreams

# The id of a stored response or item is its key, so a path is logged without it.
SECRET_ID = re.compile(r"([a-z]_)[\w-]{30,}")


def api_routes(settings: Settings, accounts: Accounts | None, worker: Worker) -> Iterator[ApiRoute]:
    routing = Routing(settings, create_upstreams(settings, worker.transport))
    keeper = FolderKeeper(settings.capture.folder, settings.capture) if settings.capture.folder else None
    handlers, models = Handlers(routing, BoundModels(settings), keeper, accounts, worker), Models(routing)
    generate: Generate = handlers.answer
    count: Generate = handlers.count
    if settings.conversations.keep:
        generate = Turns(generate, settings, worker.conversations, accounts, is_count=False).handle
        count = Turns(count, settings, worker.conversations, accounts, is_count=True).handle
    answer: Generate = partial(never_resume, generate)
    if settings.resume.keep:
        answer = Resuming(generate, settings, worker.archive).answer
    for api in CLIENT_APIS:
        by_purpose: dict[RoutePurpose, tuple[str, Handler]] = {
            "answer": ("POST", partial(answer if api.is_resumable else generate, api)),
            "count": ("POST", partial(count, api)),
            "embed": ("POST", partial(handlers.embed, api)),
            "models": ("GET", partial(models.all, api)),
            "model": ("GET", partial(models.one, api)),
        }
        for path, purpose in api.routes.items():
            verb, handler = by_purpose[purpose]
            yield ApiRoute(verb, api.prefixes[0] + path, handler, api, has_body=verb == "POST")
        yield ApiRoute("GET", f"{api.prefixes[0]}/usage", partial(usage, accounts), api)
    forwarder = Forwarder(routing, BoundModels(settings), accounts, worker)
    for row in FORWARDED_ROUTES:
        forward = partial(forwarder.forward, row)
        yield ApiRoute("POST", f"/v1{row.path}", forward, has_body=True, takes_form=row.takes_form)
    yield ApiRoute("POST", "/v1/responses/compact", partial(generate, CompactionApi()), has_body=True)
    yield from _kept_response_routes(settings, accounts, worker)


def _kept_response_routes(
    settings: Settings, accounts: Accounts | None, worker: Worker
) -> Iterator[ApiRoute]:
    storage = worker.conversations if settings.conversations.keep else None
    archive = worker.archive if settings.resume.keep else None
    responses = ResponseRoutes(settings, storage, archive, accounts)
    if storage or archive:
        yield ApiRoute("GET", "/v1/responses/{id}", responses.retrieve)
        yield ApiRoute("DELETE", "/v1/responses/{id}", responses.delete)
    if storage:
        yield ApiRoute("GET", "/v1/responses/{id}/input_items", responses.input_items)
    if archive:
        yield ApiRoute("POST", "/v1/responses/{id}/cancel", partial(background.cancel, archive))


class Shared:
    """A path that several APIs have. A `telltale_header` chooses the API, and by default it is the first."""

    def __init__(self, gate: Gate, routes: list[ApiRoute]) -> None:
        self._first = Gated(gate, routes[0])
        self._by_header = {route.dialect.telltale_header: Gated(gate, route) for route in routes}

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        headers = headers_of(scope)
        chosen = next((gated for name, gated in self._by_header.items() if name in headers), self._first)
        return chosen(scope, receive, send)


def create_router(settings: Settings, worker: Worker, is_ready: Callable[[], bool]) -> ASGIApp:
    access = Access(settings, worker.keyring if settings.takes_issued_keys else None)
    accounts = Accounts(settings, worker.ledger) if settings.keeps_accounts else None
    gate = Gate(settings, access, accounts, worker)
    routes = list(api_routes(settings, accounts, worker))

    served: dict[tuple[str, str], list[ApiRoute]] = defaultdict(list)
    for route in routes:
        for prefix in (prefixes := route.dialect.prefixes):
            served[route.verb, prefix + route.path.removeprefix(prefixes[0])].append(route)
    endpoints: dict[tuple[str, str], ASGIApp] = {
        place: Shared(gate, sharing) if sharing[1:] else Gated(gate, sharing[0])
        for place, sharing in served.items()
    }
    exact = {(verb, path): endpoint for (verb, path), endpoint in endpoints.items() if "{" not in path}
    router = Router(
        [
            *(Route(path, endpoint, methods=[verb]) for (verb, path), endpoint in endpoints.items()),
            *monitoring_routes(access, worker.metrics, is_ready),
        ],
        redirect_slashes=False,
    )

    async def search(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = router  # With it, the router raises its 404 and 405 and leaves their shape to us.
        try:
            await router(scope, receive, send)
        except HTTPException as miss:
            path = SECRET_ID.sub(r"\1ID", scope["path"])
            dialect = _likely_dialect(scope, served)
            refuse = partial(_refuse_route, miss, f"{scope['method']} {path[:100]}", routes)
            await gate.serve(
                ApiRoute("", "", refuse, dialect), Record("other", path=path), scope, receive, send
            )

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        """An exact path needs no search, and an open stream then holds none of the router's frames."""
        return exact.get((scope["method"], scope["path"]), search)(scope, receive, send)

    if not (origins := settings.server.cors_origins):
        return app
    return CORSMiddleware(
        app, origins, allow_methods=("GET", "POST", "DELETE"), allow_headers=("*",), expose_headers=("*",)
    )


def _likely_dialect(scope: Scope, served: dict[tuple[str, str], list[ApiRoute]]) -> Dialect:
    """Guesses the API of a request that found no route: by its headers, or by the nearest known path."""
    headers = headers_of(scope)
    near = [
        route
        for (_, path), routes in served.items()
        if scope["path"].startswith(path.partition("{")[0])
        for route in routes
    ]
    dialects = [route.dialect for route in sorted(near, key=lambda route: route.verb != scope["method"])]
    dialects += [api for api in CLIENT_APIS if scope["path"].startswith(f"{api.prefixes[0]}/")]
    return next((api for api in CLIENT_APIS if api.telltale_header in headers), [*dialects, OPENAI][0])


def _asks_for_websocket(headers: Mapping[str, str]) -> bool:
    """Our server removes the `Upgrade` header, so any upgrade but one to HTTP/2 is taken for a WebSocket."""
    return "upgrade" in headers.get("connection", "").lower() and "http2-settings" not in headers


def _refuse_route(
    miss: HTTPException, asked: str, routes: list[ApiRoute], exchange: Exchange, _: Json
) -> Awaitable[None]:
    if miss.status_code == 405 and _asks_for_websocket(exchange.headers):
        # At any other status, Codex tries again several times before it falls back to HTTP.
        message = "The gateway serves no WebSocket. POST to this path."
        raise GatewayError(426, "websocket_not_supported", message, headers={"upgrade": "HTTP/1.1"})
    code = "method_not_allowed" if miss.status_code == 405 else "unknown_url"
    offered = ", ".join(dict.fromkeys(f"{route.verb} {route.name}" for route in routes))
    message = f"There is no {asked!r}. The gateway serves {offered}."
    if exchange.url.path.removeprefix("/v1").lstrip("/").partition("/")[0] in NOT_SERVED:
        message = (
            f"The gateway does not serve {asked!r}. Its objects belong to the vendor's account, so they "
            "would be shared among all the gateway's clients. Call the vendor for them."
        )
    raise GatewayError(miss.status_code, code, message, headers=miss.headers)
