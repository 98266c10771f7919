"""A worker's copy of all issued keys, which follows the store."""

import asyncio
import hashlib
from collections import defaultdict
from collections.abc import Callable

from app.store import keys
from app.store.base import Store
from app.store.keys.model import PAGE, Key, Stored
from app.store.outage import Outage

POLL_INTERVAL = 0.5
KEYS_PER_TURN = 200
SEARCH_STEP = 2000  # Keys that a search looks at before open streams get a turn.


def digest_of(secret: str) -> str:
    """A secret is long and random, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(secret.encode()).hexdigest()


class Copy:
    def __init__(self) -> None:
        self.version = 0
        self.by_number: dict[int, Stored] = {}  # In the order of their versions.
        self.by_id: dict[str, Stored] = {}
        self.by_digest: dict[str, Key] = {}
        self.by_name: defaultdict[str, dict[str, Key]] = defaultdict(dict)  # By client, and not revoked.

    def put(self, stored: Stored) -> None:
        # After the store was emptied, the number may be another key's.
        if old := self.by_number.pop(stored.number, None):
            self._drop(old.key)
        key = stored.key
        self.by_number[stored.number] = self.by_id[key.id] = stored
        self.by_digest[key.digest] = key
        if key.revoked_at is None:
            self.by_name[key.client][key.name] = key
        self.version = stored.version

    def latest_up_to(self, version: int) -> int:
        return next(
            (each.version for each in reversed(self.by_number.values()) if each.version <= version), 0
        )

    def _drop(self, key: Key) -> None:
        self.by_id.pop(key.id, None)
        self.by_digest.pop(key.digest, None)
        if self.by_name[key.client].get(key.name) is key:
            del self.by_name[key.client][key.name]


class Keyring:
    def __init__(self, store: Store) -> None:
        self.was_read = False
        self._store = store
        self._copy = Copy()
        self._turn_ended = 0
        self._reading = asyncio.Lock()
        self._outage = Outage("keys")

    def __len__(self) -> int:
        return len(self._copy.by_number)

    def with_secret(self, secret: str) -> Key | None:
        return self._copy.by_digest.get(digest_of(secret))

    def with_id(self, key_id: str) -> Stored | None:
        return self._copy.by_id.get(key_id)

    def with_name(self, client: str, name: str) -> Key | None:
        return self._copy.by_name[client].get(name)

    def next_turn(self) -> list[Key]:
        """Some of the keys that are not revoked. Calls in a row go round them all."""
        first = self._turn_ended + 1 if self._turn_ended < len(self) else 1
        self._turn_ended = min(first + KEYS_PER_TURN - 1, len(self))
        found = map(self._copy.by_number.get, range(first, self._turn_ended + 1))
        return [stored.key for stored in found if stored and stored.key.revoked_at is None]

    async def search(self, is_wanted: Callable[[Key], bool], limit: int, before: int | None) -> list[Stored]:
        """The newest first, from below the number `before`."""
        by_number, found = self._copy.by_number, list[Stored]()
        for number in range(len(self) if before is None else min(len(self), before - 1), 0, -1):
            if (stored := by_number.get(number)) and is_wanted(stored.key):
                found.append(stored)
                if len(found) == limit:
                    break
            if not number % SEARCH_STEP:
                await asyncio.sleep(0)
        return found

    async def catch_up(self) -> None:
        """Raises `StoreError`, and then the keys stay as they were last known."""
        async with self._reading:
            if not await self._read_into(self._copy):  # The store has lost something, as in a failover.
                await self._read_into(copy := Copy())
                self._copy = copy
            self.was_read = True

    async def poll(self) -> None:
        await self._outage.watch(self.catch_up())

    async def _read_into(self, copy: Copy) -> bool:
        """Returns whether the copy now agrees with the store."""
        while True:
            changes = await keys.changes(self._store, after := copy.version)
            for stored in changes.keys:
                copy.put(stored)
            if len(changes.keys) < PAGE:
                return (copy.latest_up_to(after), len(copy.by_number)) == (changes.unchanged, changes.count)
