"""The routes."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from functools import partial

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.apis import APIS
from app.observability.metrics import CONTENT_TYPE, Metrics
from app.relay.exchange import Exchange
from app.relay.routing import Routing
from app.server.access import Access
from app.server.answers import answer
from app.server.embeddings import embed
from app.server.gate import Gate, Handler, headers_of
from app.server.models import Models
from app.settings.root import Settings
from app.upstream.transport import create_client
from app.upstream.upstream import create_upstreams


class Gated:
    """An ASGI app, since starlette would wrap a function's `send` in layers that each event pays for."""

    def __init__(self, gate: Gate, route: str, handler: Handler) -> None:
        self._serve = partial(gate.serve, route, handler)

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return self._serve(scope, receive, send)


def create_app(settings: Settings, is_ready: Callable[[], bool] = lambda: True) -> ASGIApp:
    client = create_client()
    routing = Routing(settings, create_upstreams(settings, client))
    access, metrics = Access(settings), Metrics()
    gate = Gate(settings.server, access, metrics)
    models = Models(routing)
    handlers: dict[tuple[str, str], Handler] = {
        **{("POST", path): partial(answer, routing, api) for path, api in APIS.items()},
        ("POST", "/v1/embeddings"): partial(embed, routing),
        ("GET", "/v1/models"): models.all,
        ("GET", "/v1/models/{id:path}"): models.one,
    }

    async def alive(request: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def ready(request: Request) -> Response:
        return PlainTextResponse("ok\n") if is_ready() else PlainTextResponse("shutting down\n", 503)

    async def scrape(request: Request) -> Response:
        try:
            access.admit_to_metrics(headers_of(request.scope))
        except GatewayError as error:
            return JSONResponse({"error": error.fields()}, error.status, error.headers)
        return Response(metrics.render(), media_type=CONTENT_TYPE)

    @asynccontextmanager
    async def lifespan(_: object) -> AsyncIterator[None]:
        async with client:
            yield

    router = Router(
        [
            *(
                Route(path, Gated(gate, path.replace(":path", ""), handler), methods=[verb])
                for (verb, path), handler in handlers.items()
            ),
            Route("/healthz", alive),
            Route("/readyz", ready),
            Route("/metrics", scrape),
        ],
        redirect_slashes=False,
        lifespan=lifespan,
    )
    offered = ", ".join(f"{verb} {path.replace(':path', '')}" for verb, path in handlers)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        scope["app"] = router  # With it, the router raises its 404 and 405 and leaves their shape to us.
        try:
            await router(scope, receive, send)
        except HTTPException as miss:
            refuse = partial(_refuse_route, miss, f"{scope['method']} {scope['path'][:100]}", offered)
            await gate.serve("other", refuse, {**scope, "method": "GET"}, receive, send)

    if not (origins := settings.server.cors_origins):
        return app
    return CORSMiddleware(
        app, origins, allow_methods=("GET", "POST"), allow_headers=("*",), expose_headers=("*",)
    )


def _refuse_route(
    miss: HTTPException, asked: str, offered: str, exchange: Exchange, _: Json
) -> Awaitable[None]:
    code = "method_not_allowed" if miss.status_code == 405 else "unknown_url"
    message = f"There is no {asked!r}. The gateway serves {offered}; a client's base URL ends in /v1."
    raise GatewayError(miss.status_code, code, message, headers=miss.headers)
