"""The routes, built for one snapshot of the settings."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial

from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.routing import Route, Router
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.accounting.accounts import Accounts
from app.apis import APIS
from app.apis.base import OPENAI
from app.apis.messages import MESSAGES
from app.capture.keeper import FolderKeeper
from app.observability.record import Record
from app.relay.exchange import Exchange
from app.resume import background
from app.resume.handlers import Generate, Resuming, never_resume
from app.routing.names import Routing
from app.server.access import Access
from app.server.gate import ApiRoute, Gate, Gated
from app.server.handlers import Handlers
from app.server.models import Models
from app.server.monitoring import monitoring_routes
from app.server.usage import usage
from app.server.worker import Worker
from app.settings.root import Settings
from app.upstream.upstream import create_upstreams


def api_routes(settings: Settings, worker: Worker) -> Iterator[ApiRoute]:
    routing = Routing(settings, create_upstreams(settings, worker.transport))
    keeper = FolderKeeper(settings.capture.folder, settings.capture) if settings.capture.folder else None
    accounts = Accounts(settings, worker.ledger) if settings.keeps_accounts else None
    handlers, models = Handlers(routing, keeper, accounts, worker), Models(routing)
    answer: Generate = partial(never_resume, handlers.answer)
    if settings.resume.keep:
        answer = Resuming(handlers.answer, settings, worker.archive).answer
        yield ApiRoute("GET", "/v1/responses/{id}", partial(background.retrieve, worker.archive))
        yield ApiRoute("POST", "/v1/responses/{id}/cancel", partial(background.cancel, worker.archive))
    for path, api in APIS.items():
        yield ApiRoute("POST", path, partial(answer, api), api, has_body=True)
    yield ApiRoute("POST", "/v1/messages/count_tokens", handlers.count, MESSAGES, has_body=True)
    yield ApiRoute("POST", "/v1/embeddings", handlers.embed, has_body=True)
    yield ApiRoute("GET", "/v1/usage", partial(usage, accounts))
    yield ApiRoute("GET", "/v1/models", models.all)
    yield ApiRoute("GET", "/v1/models/{id:path}", models.one)


def create_router(settings: Settings, worker: Worker, is_ready: Callable[[], bool]) -> ASGIApp:
    access = Access(settings)
    gate = Gate(settings.server, access, worker)
    routes = list(api_routes(settings, worker))

    endpoints: dict[tuple[str, str], ASGIApp] = {
        (route.verb, prefix + route.path.removeprefix("/v1")): Gated(gate, route)
        for prefix in ("/v1", "")  # Clients that come from LiteLLM often have no /v1 in their URL.
        for route in routes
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
            path = scope["path"]
            dialect = next((route.dialect for route in routes if path.startswith(route.path)), OPENAI)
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
        app, origins, allow_methods=("GET", "POST"), allow_headers=("*",), expose_headers=("*",)
    )


def _refuse_route(
    miss: HTTPException, asked: str, routes: list[ApiRoute], exchange: Exchange, _: Json
) -> Awaitable[None]:
    code = "method_not_allowed" if miss.status_code == 405 else "unknown_url"
    offered = ", ".join(f"{route.verb} {route.name}" for route in routes)
    message = f"There is no {asked!r}. The gateway serves {offered}."
    raise GatewayError(miss.status_code, code, message, headers=miss.headers)
