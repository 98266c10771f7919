"""Signature Version 4, with the credentials that botocore's chain finds."""

import re
from importlib import import_module
from typing import Any

from adapters.base import UpstreamRequest
from adapters.errors import UpstreamError, upstream_error
from adapters.renewal import Renewal

SERVICE = "bedrock"
# Credentials with fewer seconds left than this might run out on the way.
LEAST_VALIDITY = 60


def verify_extra() -> None:
    try:
        import_module("botocore.auth")
    except ImportError:
        raise ValueError("without a key it needs the `aws` extra: install `ssegate[aws]`.") from None


class Signer:
    def __init__(self, region: str) -> None:
        self._region = region
        self._source: Any = None  # To read its key may refresh it, so only the thread does that.
        self._frozen: Any = None
        self._renewal = Renewal(self._renew, _our_error)

    async def headers(self, request: UpstreamRequest) -> dict[str, str]:
        from botocore.auth import SigV4Auth
        from botocore.awsrequest import AWSRequest

        if self._runs_out():
            await self._renewal.run(must_wait=self._runs_out(LEAST_VALIDITY))
        signed = AWSRequest(request.method, request.url, data=request.body)
        SigV4Auth(self._frozen, SERVICE, self._region).add_auth(signed)
        return {name.lower(): value for name, value in signed.headers.items()}

    def _runs_out(self, seconds: int | None = None) -> bool:
        """Without `seconds`, within the time at which botocore begins to refresh."""
        if not self._frozen:
            return True
        return hasattr(self._source, "refresh_needed") and bool(self._source.refresh_needed(seconds))

    def _renew(self) -> None:
        from botocore.exceptions import NoCredentialsError
        from botocore.session import Session

        if not (source := self._source):
            session = Session()
            session.set_config_variable("region", self._region)  # STS is asked there too.
            source = session.get_credentials()
        if not source:
            raise NoCredentialsError
        self._frozen, self._source = source.get_frozen_credentials(), source


def _our_error(error: Exception) -> UpstreamError:
    from botocore import exceptions

    is_transient = isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError)
    if isinstance(error, exceptions.NoCredentialsError):
        reason = "none were found. Set `api_key`, AWS_ACCESS_KEY_ID or AWS_PROFILE, or give the host a role."
    elif isinstance(error, exceptions.CredentialRetrievalError):  # Its text quotes a program's output.
        reason, is_transient = f"the provider `{error.kwargs['provider']}` failed", True
    elif isinstance(error, exceptions.ClientError):  # Its text may quote a request, with its token.
        code = re.fullmatch("[A-Za-z]{1,40}", error.response.get("Error", {}).get("Code") or "")
        reason = f"{error.operation_name} failed with {code[0] if code else 'an error'}"
    elif isinstance(error, exceptions.ProfileNotFound | exceptions.PartialCredentialsError):
        reason = str(error)  # These only name a profile or a variable.
    else:
        reason = type(error).__name__
    message = f"it could not get AWS credentials: {reason}"
    return upstream_error("upstream_credentials", message, transient=is_transient)
