"""Access tokens from Google's application default credentials."""

import asyncio
import os
from functools import partial, update_wrapper
from importlib import import_module
from typing import Any

from adapters.errors import UpstreamError, upstream_error

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
TOKEN_TIMEOUT = 20


def verify_setup() -> None:
    """What can be known at start-up without the network. Raises ValueError."""
    try:
        import_module("google.auth.transport.requests")
    except ImportError:
        raise ValueError("without a key it needs the `google` extra: install `ssegate[google]`.") from None
    # The value is not shown: people put the key itself there.
    if (path := os.environ.get(FILE_VARIABLE)) and not os.path.isfile(path):
        raise ValueError(f"{FILE_VARIABLE} must be the path of a credentials file, and no such file exists.")


class DefaultCredentials:
    """google-auth blocks, so it runs in a thread, and once for all the requests that wait for it."""

    def __init__(self) -> None:
        self._credentials: Any = None
        self._renewal: asyncio.Task[Exception | None] | None = None

    async def headers(self) -> dict[str, str]:
        state = self._credentials.token_state.name if self._credentials else "INVALID"
        if state != "FRESH":
            if not self._renewal or self._renewal.done():
                self._renewal = asyncio.create_task(asyncio.to_thread(self._renew))
            # A stale token has minutes left, and serves until the new one is in.
            if state == "INVALID" and (failure := await asyncio.shield(self._renewal)):
                raise _our_error(failure)
        headers = {"authorization": f"Bearer {self._credentials.token}"}
        if project := self._credentials.quota_project_id:
            headers["x-goog-user-project"] = project
        return headers

    def _renew(self) -> Exception | None:
        import google.auth
        from google.auth.transport.requests import Request

        transport = Request()  # The wrapper keeps its `session`, which google-auth sets up for mutual TLS.
        request: Any = update_wrapper(partial(transport, timeout=TOKEN_TIMEOUT), transport)
        try:
            # They are looked up afresh, so a key file that was replaced counts without a restart.
            credentials: Any = google.auth.default(SCOPES, request)[0]
            credentials.refresh(request)
        except Exception as error:  # A broken file or reply raises all kinds.
            return error
        self._credentials = credentials
        return None


def _our_error(error: Exception) -> UpstreamError:
    """A new one for each request, since the relay adds to its message."""
    from google.auth.exceptions import GoogleAuthError, TransportError

    is_transient = isinstance(error, TransportError) or getattr(error, "retryable", False)
    # Its further arguments may hold the token server's whole reply.
    reason = error.args[0] if isinstance(error, GoogleAuthError) and error.args else type(error).__name__
    message = f"its Google credentials gave no access token: {reason!s:.500}"
    return upstream_error("upstream_credentials", message, transient=is_transient)
