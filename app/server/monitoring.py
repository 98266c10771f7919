"""The routes for balancers and Prometheus. Their requests are neither logged nor counted."""

from collections.abc import Callable

from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from adapters.errors import GatewayError
from app.observability.metrics import CONTENT_TYPE, Metrics
from app.server.access import Access
from app.server.gate import headers_of


def monitoring_routes(access: Access, metrics: Metrics, is_ready: Callable[[], bool]) -> list[Route]:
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

    return [Route("/healthz", alive), Route("/readyz", ready), Route("/metrics", scrape)]
