"""Who is asking, as far as routing and upstreams need to know."""

import hashlib
from collections.abc import Callable, Mapping
from operator import attrgetter

from msgspec import Struct

from app.settings.clients import Limits
from app.settings.root import Settings


class Caller(Struct):
    name: str | None = None
    models: list[str] | None = None  # The names and globs that its key allows; None allows all.
    vendor_key: str | None = None  # Its own, for an upstream with `use_client_key`.
    headers: Mapping[str, str] = {}
    key: str | None = None  # The client key that it showed.

    # These are set only for an issued key:
    key_id: str | None = None
    key_name: str | None = None
    key_limits: Limits | None = None
    client_models: list[str] | None = None  # If the key has `models` of its own, a model must pass both.

    @property
    def identity(self) -> str:
        """Who owns what this caller stores or teaches a worker: its issued key, or else its client."""
        return f"issued:{self.key_id}" if self.key_id else self.client_identity

    @property
    def client_identity(self) -> str:
        """Which client this is. It is the same in every process, and holds no secret.

        A client is a name, or else a client key, or else a caller's own vendor key. Callers with none of
        these are one client.
        """
        if self.name:
            return f"name:{self.name}"
        if key := self.key or self.vendor_key:
            return f"key:{hashlib.blake2s(key.encode(), digest_size=16, person=b'identity').hexdigest()}"
        return "anonymous"


def budget_check(settings: Settings) -> Callable[[Caller], bool]:
    """Tells whether a caller has a budget: its client's, or its own key's."""
    names = {name for name, client in settings.clients.items() if client.has_budget}
    return lambda caller: caller.name in names or bool(caller.key_limits and caller.key_limits.has_budget)


def whose_share(settings: Settings) -> Callable[[Caller], str]:
    """Returns a function that names a caller's share of the room in a worker and in the store.

    With several clients, all keys of a client take one share, or a team with many keys could fill the room.
    With one client, each of its issued keys has a share. If it has none, the name is empty: it may use all.
    """
    if settings.has_several_clients:
        return attrgetter("client_identity")
    return attrgetter("identity") if settings.issues_keys else lambda caller: ""
