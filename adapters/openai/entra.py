"""Microsoft Entra tokens, from the chain of credentials that azure-identity finds."""

import logging
import re
import time
from importlib import import_module
from typing import Any
from urllib.parse import urlsplit

from adapters.errors import UpstreamError, upstream_error
from adapters.renewal import Renewal

# azure-identity hands out a new token in the last five minutes of the old one.
RENEW_WITHIN = 240
# A token with fewer seconds left than this might run out on the way.
LEAST_VALIDITY = 60
TOKEN_TIMEOUT = 20


def verify_extra() -> None:
    try:
        import_module("azure.identity")
    except ImportError:
        raise ValueError("without a key it needs the `azure` extra: install `ssegate[azure]`.") from None


class EntraTokens:
    def __init__(self, base_url: str) -> None:
        cloud = re.search(r"\.azure\.(us|cn)$", urlsplit(base_url).hostname or "")
        self._scope = f"https://cognitiveservices.azure.{cloud[1] if cloud else 'com'}/.default"
        self._credential: Any = None
        self._token, self._expiry = "", 0.0
        self._renewal = Renewal(self._renew, _our_error)

    async def headers(self) -> dict[str, str]:
        if (seconds_left := self._expiry - time.time()) < RENEW_WITHIN:
            await self._renewal.run(must_wait=seconds_left < LEAST_VALIDITY)
        return {"authorization": f"Bearer {self._token}"}

    def _renew(self) -> None:
        from azure.identity import DefaultAzureCredential

        if not self._credential:
            # Its warnings quote the token server's reply.
            logging.getLogger("azure.identity").setLevel(logging.CRITICAL)
            timeouts = {"connection_timeout": TOKEN_TIMEOUT, "read_timeout": TOKEN_TIMEOUT}
            self._credential = DefaultAzureCredential(**timeouts)
        self._token, self._expiry = self._credential.get_token(self._scope)


def _our_error(error: Exception) -> UpstreamError:
    """Entra's own code says that it refused. Without one, it may only have been out of reach."""
    if code := re.search(r"\bAADSTS\d{4,8}\b", str(error)):
        reason = f"Entra refused with {code[0]}"
    else:
        reason = "no credentials worked. Set `api_key` or AZURE_CLIENT_ID, or give the host an identity."
    return upstream_error(
        "upstream_credentials", f"it could not get an Entra token: {reason}", transient=not code
    )
