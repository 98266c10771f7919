"""Who may use the gateway: those with a key or, if there are no keys, anything but a web page."""

import hashlib
import ipaddress
import os
from collections.abc import Mapping
from functools import lru_cache

from msgspec.structs import replace
from pydantic import SecretStr

from adapters.errors import GatewayError
from app.apis.base import NO_URL, OPENAI, Dialect, Url
from app.keys.callers import IssuedKeys
from app.keys.ring import Keyring
from app.settings.root import Settings
from app.upstream.caller import Caller


class Access:
    def __init__(self, settings: Settings, keyring: Keyring | None = None) -> None:
        server = self._server = settings.server
        self._salt = os.urandom(32)
        self._clients = {self._digest(key): Caller() for key in server.client_keys}
        for name, client in settings.clients.items():
            self._clients |= {self._digest(key): Caller(name, client.models) for key in client.keys}
        self.user_from = {name: client.user_from for name, client in settings.clients.items()}
        self._issued = None if keyring is None else IssuedKeys(settings.clients, keyring)
        self._admin_key = server.admin_key and self._digest(server.admin_key)
        self._asks_for_keys = settings.has_client_keys
        self._metrics_key = server.metrics_key and self._digest(server.metrics_key)
        self._lacks_metrics_key = settings.lacks_metrics_key
        self._hosts = {"localhost", server.host.lower(), *server.allowed_hosts}
        self._forwarded = {
            name for upstream in settings.upstreams.values() for name in upstream.forward_headers
        }

    def admit(
        self, has_body: bool, headers: Mapping[str, str], dialect: Dialect = OPENAI, url: Url = NO_URL
    ) -> Caller:
        """Raises a 401, 403 or 415."""
        keys, vendor_key = dialect.keys(headers, url), headers.get("x-ssegate-vendor-key")
        if self._asks_for_keys:
            client, key = self._client_with(keys)
        else:
            self._refuse_web_pages(has_body, headers)
            if self._admin_key and self._admin_key in map(self._digest, keys):
                raise _unknown_key(keys)
            client, key, vendor_key = Caller(), None, vendor_key or next(iter(keys), None)
        names = self._forwarded.difference(dialect.own_headers)
        forwarded = {name: headers[name] for name in names if name in headers}
        is_usable = vendor_key and vendor_key.isascii() and not self._is_our_key(vendor_key)
        return replace(client, vendor_key=vendor_key if is_usable else None, headers=forwarded, key=key)

    def admit_to_metrics(self, headers: Mapping[str, str]) -> None:
        if self._server.public_metrics:
            return
        if not self._metrics_key:
            self.admit(False, headers)
            if self._lacks_metrics_key:
                message = (
                    "The metrics show every client's traffic and spend, so with several clients they need "
                    "a key of their own. Set `server.metrics_key`, and scrape with that."
                )
                raise GatewayError(403, "metrics_key_required", message)
        elif self._metrics_key not in map(self._digest, keys := OPENAI.keys(headers)):
            raise _unknown_key(keys)

    def _client_with(self, keys: list[str]) -> tuple[Caller, str | None]:
        for key in keys:
            if client := self._clients.get(self._digest(key)):
                return client, key
        if self._issued and (client := self._issued.caller_with(keys)):
            return client, client.key
        raise _unknown_key(keys)

    def _is_our_key(self, key: str) -> bool:
        if not (self._asks_for_keys or self._admin_key):
            return False
        digest = self._digest(key)
        return digest in self._clients or digest == self._admin_key or key in (self._issued or ())

    def _digest(self, key: SecretStr | str) -> bytes:
        """Keys are compared as digests under a secret salt, so the time taken says nothing of any key."""
        text = key if isinstance(key, str) else key.get_secret_value()
        return hashlib.blake2s(text.encode(), key=self._salt).digest()

    def _refuse_web_pages(self, has_body: bool, headers: Mapping[str, str]) -> None:
        host, origin = _host_name(headers.get("host", "")), headers.get("origin")
        if host is not None and host not in self._hosts:
            message = f"The host name {host[:100]!r} is not in `server.allowed_hosts`."
            raise GatewayError(403, "host_not_allowed", message)
        if origin is not None and origin not in self._server.cors_origins:
            message = f"The origin {origin[:100]!r} is not in `server.cors_origins`."
            raise GatewayError(403, "origin_not_allowed", message)
        # A form can post other types to any site, and an old browser names no origin when it does.
        media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        if has_body and media_type != "application/json":
            raise GatewayError(415, "unsupported_media_type", "Send `Content-Type: application/json`.")


@lru_cache(maxsize=64)
def _host_name(host: str) -> str | None:
    """The name in a `Host` header. None for an IP address, which needs no check: DNS cannot rebind it."""
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
    try:
        ipaddress.ip_address(name)
    except ValueError:
        return name.lower().removesuffix(".")
    return None


def _unknown_key(keys: list[str]) -> GatewayError:
    message = "This gateway does not know the key." if keys else "Send a key as `Authorization: Bearer KEY`."
    headers = {"www-authenticate": "Bearer"}
    return GatewayError(401, "invalid_api_key", message, headers=headers)
