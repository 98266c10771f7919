"""Who is asking, as far as routing and upstreams need to know."""

import hashlib
from collections.abc import Mapping

from msgspec import Struct

from app.settings.clients import Limits


class Caller(Struct):
    name: str | None = None
    models: list[str] | None = None  # The names and globs that its key allows; None allows all.
    vendor_key: str | None = None  # Its own, for an upstream with `use_client_key`.
    headers: Mapping[str, str] = {}
    key: str | None = None  # The client key that it showed.

    # Of an issued key:
    key_id: str | None = None
    key_name: str | None = None
    key_limits: Limits | None = None
    client_models: list[str] | None = None  # If the key has `models` of its own, a model must pass both.

    @property
    def identity(self) -> str:
        """Which client this is. It is the same in every process, and holds no secret.

        A client is an issued key, or else a name, or else a client key, or else a caller's own vendor key.
        Callers with none of these are one client.
        """
        if self.key_id:
            return f"issued:{self.key_id}"
        if self.name:
            return f"name:{self.name}"
        if key := self.key or self.vendor_key:
            return f"key:{hashlib.blake2s(key.encode(), digest_size=16, person=b'identity').hexdigest()}"
        return "anonymous"
