"""The ASGI application for /admin: its routes, who may use them, and the form of their errors."""

import os

from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import compile_path
from starlette.types import Receive, Scope, Send

from adapters.errors import GatewayError
from app.admin import api, console
from app.admin.access import AdminAccess
from app.admin.context import Admin, AdminRoute
from app.admin.throttle import Throttle
from app.errors import InternalError, client_left
from app.history.journal import Journal
from app.keys.issuer import Issuer
from app.keys.ring import Keyring
from app.observability.log import log
from app.settings.root import Settings
from app.store.base import Store, StoreError

POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
HEADERS = {
    "content-security-policy": POLICY,
    "x-content-type-options": "nosniff",
    "x-frame-options": "DENY",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
ROUTES = [(compile_path(route.path)[0], route) for route in (*api.ROUTES, *console.ROUTES)]


class AdminApplication:
    def __init__(
        self, settings: Settings, store: Store, keyring: Keyring, journal: Journal, throttle: Throttle
    ) -> None:
        assert settings.server.admin_key
        access = AdminAccess(settings.server.admin_key.get_secret_value(), throttle)
        self._admin = Admin(settings, access, store, keyring, Issuer(settings, store, keyring), journal)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        try:
            route = _route_for(scope)
            if not route.is_open:
                self._admin.access.admit(request)
            response = await route.handler(self._admin, request)
        except Exception as failure:
            response = await self._refusal(request, _as_error(failure))
        for name, value in HEADERS.items():
            response.headers.setdefault(name, value)
        await response(scope, receive, send)

    async def _refusal(self, request: Request, error: GatewayError) -> Response:
        if request.scope["path"].startswith("/admin/api"):
            return api.json_response({"error": error.fields()}, error.status, error.headers)
        return await console.error_page(request, error)


def _route_for(scope: Scope) -> AdminRoute:
    verbs = []
    for pattern, route in ROUTES:
        if match := pattern.match(scope["path"]):
            verbs.append(route.verb)
            if route.verb == scope["method"].replace("HEAD", "GET"):
                scope["path_params"] = match.groupdict()
                return route
    if verbs:
        message = f"This address takes {', '.join(verbs)}."
        raise GatewayError(405, "method_not_allowed", message, headers={"allow": ", ".join(verbs)})
    raise GatewayError(
        404, "unknown_url", "There is nothing at this address. /admin/api/openapi.json has the API's."
    )


def _as_error(failure: Exception) -> GatewayError:
    if isinstance(failure, GatewayError):
        return failure
    if isinstance(failure, ClientDisconnect):
        return client_left()
    if isinstance(failure, StoreError):  # The operator may know why, unlike a client.
        message = f"The store has failed: {failure}"
        return GatewayError(503, "store_unavailable", message, headers={"retry-after": "1"})
    error = InternalError(failure, request_id := os.urandom(12).hex())
    log.error("admin_failed", request_id=request_id, bug=error.place)
    return error
