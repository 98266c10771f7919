"""Sends /admin to its own application. Its requests pass no gate, and are neither logged nor counted."""

from collections.abc import Awaitable

from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from adapters.errors import GatewayError
from app.server.worker import Worker
from app.settings.root import Settings

CLOSED = GatewayError(404, "unknown_url", "There is no /admin here, since `server.admin_key` is not set.")


def with_admin(api: ASGIApp, settings: Settings, worker: Worker) -> ASGIApp:
    """/admin is served outside of `api`, so that `cors_origins` never opens it to other sites."""
    admin = _admin(settings, worker)

    def app(scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        is_admin = scope["path"].startswith("/admin/") or scope["path"] == "/admin"
        return (admin if is_admin else api)(scope, receive, send)

    return app


def _admin(settings: Settings, worker: Worker) -> ASGIApp:
    if not settings.server.admin_key:
        return JSONResponse({"error": CLOSED.fields()}, CLOSED.status)
    # Imported here, so that a gateway with no admin key carries none of the console's weight.
    from app.admin.application import AdminApplication

    return AdminApplication(settings, worker.store, worker.keyring, worker.journal, worker.throttle)
