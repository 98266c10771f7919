"""From an issued key's secret to its caller."""

from collections.abc import Mapping
from time import time

from adapters.errors import GatewayError
from app.errors import EndedKeyError
from app.keys.fields import limits_of, time_text
from app.keys.ring import Keyring
from app.settings.clients import ClientSettings
from app.upstream.caller import Caller


class IssuedKeys:
    def __init__(self, clients: Mapping[str, ClientSettings], keyring: Keyring) -> None:
        self._clients = clients
        self._keyring = keyring

    def __contains__(self, secret: str) -> bool:
        return self._keyring.with_secret(secret) is not None

    def caller_with(self, secrets: list[str]) -> Caller | None:
        """None if none of them was issued. Raises a 401, or a 503 if this worker cannot tell yet."""
        for secret in secrets:
            if not (key := self._keyring.with_secret(secret)):
                continue
            state, client = key.state(time()), self._clients.get(key.client)
            if state == "revoked":
                raise EndedKeyError("This key was revoked.", key.client, key.name)
            if state == "expired":
                raise EndedKeyError(f"This key expired at {time_text(key.expires_at)}.", key.client, key.name)
            if client is None:
                message = f"This key's client `{key.client}` is no longer in the gateway's settings."
                raise EndedKeyError(message, key.client, key.name)
            caller = Caller(key.client, client.models, key=secret, key_id=key.id, key_name=key.name)
            caller.key_limits = limits_of(key)
            if key.models is not None:
                caller.models, caller.client_models = list(key.models), client.models
            return caller
        if secrets and not self._keyring.was_read:
            message = "The gateway has not yet read the issued keys from its store. Try again shortly."
            raise GatewayError(503, "store_unavailable", message, headers={"retry-after": "1"})
        return None
