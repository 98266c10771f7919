"""Issues, changes, revokes and lists keys. A mistake raises a `GatewayError`, and the store its own."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from time import time
from typing import Any

from msgspec.structs import replace
from structlog.typing import FilteringBoundLogger as Logger

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json
from app.accounting import periods
from app.keys.fields import NewKey, Terms, limits_of, shown, terms_of
from app.keys.ring import Keyring, digest_of
from app.settings.base import suggestion
from app.settings.clients import Limits
from app.settings.root import Settings
from app.store import counts, keys
from app.store.base import Store, StoreError
from app.store.counts.model import NANO, account_of
from app.store.keys.model import Key, Stored

SECRET_PREFIX = "sk-ssegate-"  # Scanners for leaked secrets can look for it.


async def spent_by(store: Store, accounts: Sequence[tuple[str, Limits]]) -> list[float]:
    """The dollars that each account has spent in the current period of its budget."""
    asked = [(name, periods.as_stored(periods.current(limits.budget_period))) for name, limits in accounts]
    return [cost / NANO for cost in await counts.spent(store, asked)] if asked else []


class Issuer:
    """A change is written to the `log` that comes with it, whose fields say who asked."""

    def __init__(self, settings: Settings, store: Store, keyring: Keyring) -> None:
        self._settings = settings
        self._store = store
        self._keyring = keyring

    async def issue(self, given: Mapping[str, Any], log: Logger) -> tuple[Key, str | None]:
        """With its secret, unless it was brought over by its digest."""
        new = NewKey.read(given)
        if new.client not in (clients := self._settings.clients):
            message = (
                f"There is no client {new.client[:64]!r} in the settings. {suggestion(new.client, clients)}"
            )
            raise RequestError(message, "client")
        if new.digest == digest_of(""):
            raise RequestError("That is the digest of an empty text. Was the secret missing?", "digest")
        secret = None if new.digest else SECRET_PREFIX + secrets.token_hex(20)
        digest = new.digest or digest_of(secret or "")
        key = Key(f"key_{secrets.token_hex(8)}", new.client, new.name, digest, int(time()), **new.as_stored())
        is_in_settings = any(digest == digest_of(k.get_secret_value()) for k in self._settings.own_keys)
        added = "digest_taken" if is_in_settings else await keys.add(self._store, key)
        if added == "digest_taken":
            raise GatewayError(409, "digest_in_use", "The gateway already has that key.", param="digest")
        if added == "name_taken":
            message = f"A key named {key.name!r} is in use in `{key.client}`. Revoke it, or use another name."
            raise GatewayError(409, "name_in_use", message, param="name")
        _log_change(log, "issued" if secret else "imported", key, terms=terms_of(key))
        return key, secret

    async def change(self, key_id: str, given: Mapping[str, Any], log: Logger) -> Key:
        def changed(key: Key) -> Key:
            terms = Terms.read(terms_of(key) | dict(given))
            if key.revoked_at is not None:
                raise GatewayError(409, "key_revoked", "A revoked key cannot be changed. Issue a new one.")
            return replace(key, **terms.as_stored())

        old, key = await self._update(key_id, changed)
        if changes := {name: value for name, value in terms_of(key).items() if value != terms_of(old)[name]}:
            _log_change(log, "changed", key, terms=changes)
        return key

    async def revoke(self, key_id: str, log: Logger) -> Key:
        now = int(time())
        old, key = await self._update(key_id, lambda key: replace(key, revoked_at=key.revoked_at or now))
        if key != old:
            _log_change(log, "revoked", key)
        return key

    async def get(self, key_id: str) -> Stored:
        await self._keyring.catch_up()
        if stored := self._keyring.with_id(key_id):
            return stored
        # The id is not repeated, since it may be a secret that was pasted in its place.
        raise GatewayError(404, "key_not_found", "There is no key with that id. An id begins with `key_`.")

    async def search(
        self, limit: int, before: int | None = None, client: str = "", text: str = "", state: str = ""
    ) -> tuple[list[Key], int | None]:
        """The newest keys whose name or id holds the text, and the number to go on from."""
        now, text = time(), text.casefold()

        def is_wanted(key: Key) -> bool:
            return (
                (not client or key.client == client)
                and (not text or text in key.name.casefold() or text == key.id)
                and (not state or key.state(now) == state)
            )

        await self._keyring.catch_up()
        found = await self._keyring.search(is_wanted, limit + 1, before)
        return [stored.key for stored in found[:limit]], found[limit - 1].number if found[limit:] else None

    async def show(self, some: Sequence[Key]) -> list[Json]:
        """Each with what its name has spent in the period of its budget."""
        spent = await spent_by(
            self._store, [(account_of(key.client, key.name), limits_of(key)) for key in some]
        )
        return [shown(key, dollars) for key, dollars in zip(some, spent, strict=True)]

    async def show_new(self, key: Key, secret: str | None) -> Json:
        """A failure of the store must not cost the secret, which cannot be had again."""
        try:
            [fields] = await self.show([key])
        except StoreError:
            fields = shown(key, None)
        return fields | ({"key": secret} if secret else {})

    async def _update(self, key_id: str, changed: Callable[[Key], Key]) -> tuple[Key, Key]:
        """The key as it was, and as it is. If another change comes between, it begins again."""
        while True:
            old = await self.get(key_id)
            if (key := changed(old.key)) == old.key or await keys.replace(self._store, old, key):
                return old.key, key


def _log_change(log: Logger, action: str, key: Key, **more: Json) -> None:
    log.info("admin", action=action, key_id=key.id, client=key.client, key=key.name, **more)
