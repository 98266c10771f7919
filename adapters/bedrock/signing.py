"""Signature Version 4, with the credentials that botocore's chain finds."""

import asyncio
from importlib import import_module
from typing import Any

from adapters.base import UpstreamRequest
from adapters.errors import UpstreamError, upstream_error

SERVICE = "bedrock"
# Credentials with fewer seconds left than this might run out on the way.
LEAST_VALIDITY = 60


def verify_extra() -> None:
    try:
        import_module("botocore.auth")
    except ImportError:
        raise ValueError("without a key it needs the `aws` extra: install `ssegate[aws]`.") from None


class Signer:
    """botocore blocks, so it runs in a thread, and once for all the requests that wait for it."""

    def __init__(self, region: str) -> None:
        self._region = region
        self._source: Any = None  # To read its key may refresh it, so only the thread does that.
        self._frozen: Any = None
        self._renewal: asyncio.Task[Exception | None] | None = None

    async def headers(self, request: UpstreamRequest) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        if self._runs_out():
            if not self._renewal or self._renewal.done():
                self._renewal = asyncio.create_task(asyncio.to_thread(self._renew))
            # Those that have minutes left serve until the new ones are in.
            if self._runs_out(LEAST_VALIDITY) and (failure := await asyncio.shield(self._renewal)):
                raise _our_error(failure)
        signed = AWSRequest(request.method, request.url, data=request.body)
        SigV4Auth(self._frozen, SERVICE, self._region).add_auth(signed)
        return {name.lower(): value for name, value in signed.headers.items()}

    def _runs_out(self, seconds: int | None = None) -> bool:
        """Without `seconds`, within the time at which botocore begins to refresh."""
        if not self._frozen:
            return True
        return hasattr(self._source, "refresh_needed") and bool(self._source.refresh_needed(seconds))

    def _renew(self) -> Exception | None:
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        try:
            if not (source := self._source):
                session = Session()
                session.set_config_variable("region", self._region)  # STS is asked there too.
                source = session.get_credentials()
            if not source:
                raise NoCredentialsError
            self._frozen, self._source = source.get_frozen_credentials(), source
        except Exception as error:  # A broken file, program or reply raises all kinds.
            return error
        return None


def _our_error(error: Exception) -> UpstreamError:
    from botocore import exceptions

    is_transient = isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
    if isinstance(error, exceptions.NoCredentialsError):
        reason = "none were found. Set `api_key`, AWS_ACCESS_KEY_ID or AWS_PROFILE, or give the host a role."
    elif isinstance(error, exceptions.CredentialRetrievalError):  # Its text quotes a program's output.
        reason, is_transient = f"the provider `{error.kwargs['provider']}` failed", True
    elif isinstance(error, exceptions.BotoCoreError | exceptions.ClientError):
        reason = f"{error!s:.500}"
    else:
        reason = type(error).__name__
    message = f"it could not get AWS credentials: {reason}"
    return upstream_error("upstream_credentials", message, transient=is_transient)
