"""The handlers for a request that may lean on stored responses, and whose own response may be stored."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from time import monotonic

from msgspec import Raw, Struct
from msgspec.structs import replace

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.accounting.accounts import Accounts
from app.apis.base import ClientApi
from app.apis.reading import checked
from app.apis.responses import ResponsesApi
from app.apis.responses.history import is_reference, is_to_reasoning, items_in
from app.conversations import errors
from app.conversations.links import encoded
from app.conversations.loaded import Loaded
from app.conversations.storage import ClientsResponses, Storage
from app.encryption import new_secret
from app.offload import offload_if
from app.relay.job import Exchange, HeldBody
from app.resume.handlers import Generate
from app.settings.root import Settings
from app.settings.server import ServerSettings

# After an answer that took this share of `keep`, its chain is renewed again, so that they expire together.
SLOW_ANSWER = 0.01


class Wishes(Struct):
    previous_response_id: str | None = None
    store: bool | None = None


class BodyToStore:
    """The relay releases a body's room at the first output.

    This keeps room for the input that will be stored.
    """

    def __init__(self, body: HeldBody, input_size: int, limits: ServerSettings) -> None:
        self._body, self._input_size, self._limits = body, input_size, limits

    def is_large(self) -> bool:
        return self._body.is_large()

    def add(self, size: int, limits: ServerSettings) -> None:
        self._body.add(size, limits)

    def release(self) -> None:
        self._body.release()
        with suppress(GatewayError):  # An answer that has begun is not refused for lack of room.
            self._body.add(self._input_size, self._limits)


class Turns:
    """It stands before the handler that asks the model."""

    def __init__(
        self,
        handle: Generate,
        settings: Settings,
        storage: Storage,
        accounts: Accounts | None,
        is_count: bool,
    ) -> None:
        """For a token count, it only puts the history in."""
        self._handle = handle
        self._settings = settings
        self._storage = storage
        self._accounts = accounts
        self._is_count = is_count

    def handle(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        if isinstance(api, ResponsesApi):
            return self._handle_turn(api, exchange, body)
        return self._handle(api, exchange, body)

    async def _handle_turn(self, api: ResponsesApi, exchange: Exchange, body: Json) -> None:
        responses = ClientsResponses(self._storage, self._settings, exchange.caller)
        work, previous_id = await self._prepare(api, exchange, body, responses)
        del body  # A long stream should not hold a long prompt.
        if not previous_id:
            return await work
        started = monotonic()
        renewing = asyncio.create_task(self._keep_renewing(responses, previous_id))
        try:
            await work
        finally:
            renewing.cancel()
        if monotonic() - started > SLOW_ANSWER * self._settings.conversations.keep:
            await responses.renew(previous_id)
        return None

    async def _prepare(
        self, api: ResponsesApi, exchange: Exchange, body: Json, responses: ClientsResponses
    ) -> tuple[Awaitable[None], str | None]:
        """The work that answers the request with its whole history, and the id of the response before it."""
        wishes, limits = checked(body, Wishes), self._settings.server
        loaded, previous_id = Loaded(exchange.body, limits), wishes.previous_response_id or None
        given = await offload_if(exchange.body.is_large(), items_in, body.get("input") or [])
        # A small request can load megabytes, so a client that is past its limits is refused first.
        accounts = self._accounts if previous_id or any(map(is_reference, given)) else None
        async with accounts.admit_early(exchange.caller, not self._is_count) if accounts else nullcontext():
            chain = await responses.chain(previous_id, loaded) if previous_id else []
            given = await _with_whole_items(given, responses, loaded, wishes)
        earlier = [item for link in chain for items in (link.input, link.output) for item in items]
        handling = replace(api.handling, previous_id=previous_id, earlier_items=len(earlier))
        if not self._is_count and api.is_storable and wishes.store is not False:
            own = await offload_if(exchange.body.is_large(), encoded, given)
            secret = handling.secret or new_secret()
            handling = replace(handling, secret=secret, store=_saver(responses, own))
            exchange = replace(exchange, body=BodyToStore(exchange.body, sum(map(len, own)), limits))
        # The gateway does the storing, so the vendor is not asked to. A `store: false` is for both.
        whole = body | {"input": earlier + given, "previous_response_id": None}
        whole["store"] = False if wishes.store is False else None
        return self._handle(type(api)(handling), exchange, whole), previous_id

    async def _keep_renewing(self, responses: ClientsResponses, response_id: str) -> None:
        """A conversation must not expire while its next answer is being written."""
        while True:
            await asyncio.sleep(self._settings.conversations.keep / 2)
            await responses.renew(response_id)


def _saver(responses: ClientsResponses, given: list[Raw]) -> Callable[[Json], Awaitable[bool]]:
    return lambda response: responses.save(response, given)


async def _with_whole_items(
    given: list[Json], responses: ClientsResponses, loaded: Loaded, wishes: Wishes
) -> list[Json]:
    """The input, with each `item_reference` replaced by its item."""
    places = [at for at, item in enumerate(given) if is_reference(item)]
    ids = [checked(given[at].get("id"), str, f"input[{at}].id") for at in places]
    whole = given.copy()
    unread = iter(zip(places, ids, strict=True))
    async for item in responses.items(ids, loaded):
        at, item_id = next(unread)
        # A client that stores nothing cannot expect its reasoning back, and a history can do without it.
        if not item and not (wishes.store is False and is_to_reasoning(item_id)):
            raise errors.no_item(f"input[{at}]")
        whole[at] = item or given[at]
    return whole
