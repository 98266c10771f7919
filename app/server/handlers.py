"""The handlers that ask a model. Each reads its request, finds the route, and starts the relay."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Final

from adapters.base import EmbeddingRequest
from adapters.json_values import Json
from adapters.request import Request
from adapters.translation.defaults import with_defaults
from app.accounting.accounts import Accounts, token_limit_of
from app.apis.base import ClientApi
from app.capture.keeper import Keeper
from app.estimates import tokens_in_prompt
from app.observability.record import COUNTING
from app.offload import offload_if
from app.relay.counting import Counting
from app.relay.embedding import Embedding
from app.relay.generation import Generation
from app.relay.job import Exchange
from app.relay.relay import Relay
from app.routing.names import Routing
from app.routing.pool import conversation_of
from app.routing.route import Route
from app.server.reach import BoundModels, storage_addresses, within_storage_prefixes
from app.server.worker import Worker
from app.upstream.caller import Caller

TRACED_PARAMS: Final = ("max_tokens", "max_completion_tokens", "temperature", "top_p")

Work = Callable[[], Awaitable[None]]


class Handlers:
    def __init__(
        self,
        routing: Routing,
        bound: BoundModels,
        keeper: Keeper | None,
        accounts: Accounts | None,
        worker: Worker,
    ) -> None:
        self._routing = routing
        self._bound = bound
        self._keeper = keeper
        self._accounts = accounts
        self._worker = worker

    def answer(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        return prepare_and_run(partial(self._answering, api), exchange, body)

    def count(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        return prepare_and_run(partial(self._counting, api), exchange, body)

    def embed(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        return prepare_and_run(partial(self._embedding, api), exchange, body)

    def _answering(self, api: ClientApi, exchange: Exchange, body: Json) -> Work:
        record, addresses = exchange.record, storage_addresses(body)
        request, writer = api.accept(body, exchange.headers, record.id, exchange.url)
        record.parameters = {name: request.params[name] for name in TRACED_PARAMS if name in request.params}
        record.parameters["stream"] = request.stream
        if request.compaction == "route":  # Many servers of Responses lack it, and still answer chat.
            record.operation = "compaction"
        route = self._route(exchange, request, addresses)
        if route.defaults:
            request = with_defaults(request, route.defaults)
        job = Generation(
            exchange, request, writer, route, self._worker.mends, self._keeper, bool(self._accounts)
        )
        relay = Relay(job, route, self._worker.health, conversation_of(request) if route.pool else b"")
        if not self._accounts:
            return relay.run
        tokens = tokens_in_prompt(request), token_limit_of(request)
        return partial(self._accounts.charge_for, relay.run, exchange.caller, record, route, *tokens)

    def _counting(self, api: ClientApi, exchange: Exchange, body: Json) -> Work:
        exchange.record.operation = COUNTING
        request = api.accept_count(body, exchange.headers, exchange.url)
        route = self._route(exchange, request, storage_addresses(body))
        job = Counting(exchange, api, request, route)
        relay = Relay(job, route, self._worker.health, conversation_of(request) if route.pool else b"")
        return partial(self._uncharged, relay.run, exchange.caller)

    async def _uncharged(self, work: Work, caller: Caller) -> None:
        """No vendor bills a token count, but it still counts against the client's `max_open_requests`."""
        place = await self._accounts.take_place(caller, asks_store=True) if self._accounts else None
        try:
            await work()
        finally:
            if place:
                place.release()

    def _embedding(self, api: ClientApi, exchange: Exchange, body: Json) -> Work:
        record = exchange.record
        record.operation = "embeddings"
        request, writer = api.accept_embedding(body, exchange.url)
        addresses = storage_addresses(
            {"passed_on": [request.params, request.vendor_params, *request.original]}
        )
        route = self._route(exchange, request, addresses)
        job = Embedding(exchange, request, writer, route, self._worker.mends)
        relay = Relay(job, route, self._worker.health, record.id.encode())
        if not self._accounts:
            return relay.run
        tokens = tokens_in_prompt(request)
        return partial(self._accounts.charge_for, relay.run, exchange.caller, record, route, tokens)

    def _route(self, exchange: Exchange, request: Request | EmbeddingRequest, addresses: set[str]) -> Route:
        exchange.record.model = request.model
        self._bound.check(exchange.caller, request)
        route = self._routing.route(request.model, exchange.caller, isinstance(request, EmbeddingRequest))
        route = within_storage_prefixes(route, addresses)
        return self._accounts.priced(exchange.caller, route) if self._accounts else route


async def prepare_and_run(prepare: Callable[[Exchange, Json], Work], exchange: Exchange, body: Json) -> None:
    """`prepare` does all that takes time in proportion to the body, and may be run in a thread."""
    work = await offload_if(exchange.body.is_large(), prepare, exchange, body)
    del body, prepare  # A long stream should not hold a long prompt.
    await work()
