"""Access tokens from Google's application default credentials."""

import os
from functools import partial, update_wrapper
from importlib import import_module
from typing import Any

from adapters.errors import UpstreamError, upstream_error
from adapters.renewal import Renewal

SCOPES = ["https://www.googleapis.com/auth/cloud-platform"]
FILE_VARIABLE = "GOOGLE_APPLICATION_CREDENTIALS"
TOKEN_TIMEOUT = 20
OAUTH_ERRORS = (
    *("invalid_grant", "invalid_client", "invalid_scope", "invalid_request", "unauthorized_client"),
    *("access_denied", "PERMISSION_DENIED"),
)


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
    def __init__(self) -> None:
        self._credentials: Any = None
        self._renewal = Renewal(self._renew, _our_error)

    async def headers(self) -> dict[str, str]:
        state = self._credentials.token_state.name if self._credentials else "INVALID"
        if state != "FRESH":
            await self._renewal.run(must_wait=state == "INVALID")
        headers = {"authorization": f"Bearer {self._credentials.token}"}
        if project := self._credentials.quota_project_id:
            headers["x-goog-user-project"] = project
        return headers

    def _renew(self) -> None:
        import google.auth
        from google.auth.transport.requests import Request

        transport = Request()  # The wrapper keeps its `session`, which google-auth sets up for mutual TLS.
        request: Any = update_wrapper(partial(transport, timeout=TOKEN_TIMEOUT), transport)
        # They are looked up afresh, so a key file that was replaced counts without a restart.
        credentials: Any = google.auth.default(SCOPES, request)[0]
        credentials.refresh(request)
        self._credentials = credentials


def _our_error(error: Exception) -> UpstreamError:
    from google.auth.exceptions import DefaultCredentialsError, TransportError

    is_transient = isinstance(error, TransportError) or getattr(error, "retryable", False)
    if isinstance(error, DefaultCredentialsError):
        reason = f"none could be read. Set `api_key` or {FILE_VARIABLE}, or give the host an account."
    else:
        reason = next((code for code in OAUTH_ERRORS if code in str(error)), type(error).__name__)
    message = f"its Google credentials gave no access token: {reason}"
    return upstream_error("upstream_credentials", message, transient=is_transient)
