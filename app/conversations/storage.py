"""A worker's way to the stored responses. It reads in pages, and decrypts a large page in a thread."""

import asyncio
from collections.abc import AsyncIterator, Awaitable
from contextlib import suppress
from itertools import groupby
from typing import TypeVar

from msgspec import Raw

from adapters.errors import GatewayError
from adapters.json_values import Json, decode, encode
from app.conversations import errors
from app.conversations.links import Keys, Link
from app.conversations.listing import place_of
from app.conversations.loaded import Loaded
from app.observability.log import log
from app.offload import LARGE_BODY_BYTES, offload_if
from app.settings.root import Settings
from app.store import conversations
from app.store.base import Store, StoreError
from app.store.conversations.model import Outcome, Terms
from app.store.outage import Outage, store_unavailable
from app.upstream.caller import Caller, whose_share

Result = TypeVar("Result")

SWEEP_INTERVAL = 5
MANY = 32  # To derive this many keys takes about a millisecond.


class Storage:
    """One for each worker. It outlives a reload."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.outage = Outage("conversations")
        self._sweeper: asyncio.Task[None] | None = None

    def start(self) -> None:
        """Starts dropping expired responses, once. It must run in the worker's own process and event loop."""
        self._sweeper = self._sweeper or asyncio.create_task(self._sweep())

    async def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
            await asyncio.wait([self._sweeper])

    async def ask(self, step: Awaitable[Result]) -> Result:
        """Raises a 503."""
        try:
            result = await step
        except StoreError as error:
            self.outage.note_failure(error)
            raise store_unavailable() from None
        self.outage.note_success()
        return result

    async def _sweep(self) -> None:
        while True:
            with suppress(GatewayError):
                while await self.ask(conversations.sweep(self.store)):
                    pass
            await asyncio.sleep(SWEEP_INTERVAL)


class ClientsResponses:
    """Those that one caller owns. If the store fails, all but `save` and `renew` raise a 503."""

    def __init__(self, storage: Storage, settings: Settings, caller: Caller) -> None:
        storage.start()
        bounds = settings.conversations
        self._storage, self._store, self._ask = storage, storage.store, storage.ask
        self._terms = Terms(bounds.keep, bounds.max_bytes, bounds.max_client_bytes)
        self._keys = Keys(caller.identity)
        self._share = whose_share(settings)(caller) or caller.identity

    async def save(self, response: Json, given: list[Raw]) -> bool:
        """Returns whether it was stored. `given` is the input of the response's own request."""
        is_large = sum(map(len, given)) > LARGE_BODY_BYTES or len(response["output"]) > MANY
        entry = await offload_if(is_large, self._keys.entry, response, given, self._share)
        outcome: Outcome = "again"
        with suppress(GatewayError, TimeoutError):
            while outcome == "again":
                async with asyncio.timeout(self._storage.outage.timeout):
                    outcome = await self._ask(conversations.save(self._store, entry, self._terms))
        if outcome == "no_room":
            log.warning("response_not_stored", client=entry.client, bytes=entry.size)
        return outcome == "saved"

    async def chain(self, response_id: str, loaded: Loaded) -> list[Link]:
        """The whole conversation up to this response, oldest first. Raises a 400 if a link is missing."""
        links: list[Link] = []
        wanted: str | None = response_id
        while wanted:
            address = self._keys.of_response(wanted).address
            stretch = await self._ask(conversations.follow(self._store, address, self._terms.keep, True))
            turns = stretch.turns if stretch else []
            loaded.add_bytes(size := sum(map(len, turns)))
            is_large = size > LARGE_BODY_BYTES or len(turns) > MANY
            if not (found := await offload_if(is_large, self._keys.links, wanted, turns)):
                raise errors.broken_chain(is_last_link=not links)
            loaded.add_values(sum(link.values for link in found))
            links += found
            wanted = found[-1].previous_id  # From the encrypted turn, which the store cannot forge.
        return links[::-1]

    async def renew(self, response_id: str) -> None:
        """Counts as a use of this response and of all before it."""
        address, keep = self._keys.of_response(response_id).address, self._terms.keep
        with suppress(GatewayError):
            while address:
                stretch = await self._ask(conversations.follow(self._store, address, keep, False))
                address = stretch.previous if stretch else ""

    async def response(self, response_id: str, loaded: Loaded) -> bytes | None:
        if not (found := await self._read(response_id, loaded)):
            return None
        is_large = sum(map(len, found)) > LARGE_BODY_BYTES
        return await offload_if(is_large, self._keys.response, response_id, *found)

    async def items(self, item_ids: list[str], loaded: Loaded) -> AsyncIterator[Json | None]:
        """The item for each id, or None. It reads only as far as it is asked."""
        links: dict[str, Link | None] = {}
        for is_listed, run in groupby(item_ids, lambda item_id: bool(place_of(item_id))):
            ids = list(run)
            async for item in self._listed(ids, links, loaded) if is_listed else self._output(ids, loaded):
                yield item

    async def _output(self, item_ids: list[str], loaded: Loaded) -> AsyncIterator[Json | None]:
        done = 0
        while ciphers := [self._keys.of_item(item_id) for item_id in item_ids[done : done + MANY]]:
            addresses = [cipher.address for cipher in ciphers]
            page = await self._ask(conversations.read_items(self._store, addresses, self._terms.keep))
            loaded.add_bytes(sum(map(len, page)))
            done += len(page)
            for cipher, encrypted in zip(ciphers, page, strict=False):
                plain = cipher.decrypt(encrypted)
                yield decode(plain) if plain else None

    async def _listed(
        self, item_ids: list[str], links: dict[str, Link | None], loaded: Loaded
    ) -> AsyncIterator[Json | None]:
        """Items that have their ids from `input_items`. They are stored only as a part of their turn."""
        for response_id, at in filter(None, map(place_of, item_ids)):
            if response_id not in links:
                links[response_id] = await self._link(response_id, loaded)
            link = links[response_id]
            item = link.input[at] if link and at < len(link.input) else None
            loaded.add_bytes(len(encode(item)))
            yield item

    async def _link(self, response_id: str, loaded: Loaded) -> Link | None:
        if not (found := await self._read(response_id, loaded)):
            return None
        await self.renew(response_id)
        links = await offload_if(len(found[0]) > LARGE_BODY_BYTES, self._keys.links, response_id, [found[0]])
        loaded.add_values(sum(link.values for link in links))
        return links[0] if links else None

    async def delete(self, response_id: str) -> bool:
        return await self._ask(conversations.delete(self._store, self._keys.of_response(response_id).address))

    async def _read(self, response_id: str, loaded: Loaded) -> tuple[bytes, bytes] | None:
        found = await self._ask(conversations.read(self._store, self._keys.of_response(response_id).address))
        loaded.add_bytes(sum(map(len, found or ())))
        return found
