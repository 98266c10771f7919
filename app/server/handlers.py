"""The handlers that ask a model. Each reads its request, finds the route, and starts the relay."""

from collections.abc import Awaitable
from typing import Final

from adapters.base import EmbeddingRequest
from adapters.json_values import Json
from adapters.request import Request
from app.accounting.accounts import Accounts, token_limit_of
from app.apis.base import ClientApi, Writer
from app.capture.keeper import Keeper
from app.estimates import tokens_in_prompt
from app.offload import offload, offload_if
from app.relay.counting import Counting
from app.relay.embedding import Embedding
from app.relay.generation import Generation
from app.relay.job import Exchange
from app.relay.relay import Relay
from app.routing.health import Health
from app.routing.names import Routing
from app.routing.pool import conversation_of
from app.routing.route import Route
from app.server.reach import BoundModels, storage_addresses, within_storage_prefixes
from app.server.worker import Worker

TRACED_PARAMS: Final = ("max_tokens", "max_completion_tokens", "temperature", "top_p")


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
        self._counting_health = Health()  # A count says nothing of whether a target can answer.

    def answer(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        if exchange.body.is_large():
            return self._answer_large(api, exchange, body)
        return self._answer(exchange, *_accept(api, exchange, body))

    async def _answer_large(self, api: ClientApi, exchange: Exchange, body: Json) -> None:
        work = self._answer(exchange, *await offload(_accept, api, exchange, body))
        del body  # A long stream should not hold a long prompt.
        await work

    def _answer(
        self, exchange: Exchange, request: Request, writer: Writer, addresses: set[str]
    ) -> Awaitable[None]:
        record = exchange.record
        record.parameters = {name: request.params[name] for name in TRACED_PARAMS if name in request.params}
        record.parameters["stream"] = request.stream
        route = self._route(exchange, request, addresses)
        job = Generation(exchange, request, writer, route, self._worker.mends, self._keeper)
        relay = Relay(job, route, self._worker.health, conversation_of(request) if route.pool else b"")
        if self._accounts:
            return self._accounts.charge_for(
                relay.run, exchange.caller, record, route, tokens_in_prompt(request), token_limit_of(request)
            )
        return relay.run()

    async def count(self, api: ClientApi, exchange: Exchange, body: Json) -> None:
        """No vendor bills a count, so it is charged to no one."""
        is_large = exchange.body.is_large()
        request = await offload_if(is_large, api.accept_count, body, exchange.headers, exchange.url)
        route = self._route(exchange, request, await offload_if(is_large, storage_addresses, body))
        job = Counting(exchange, api, request, route)
        await Relay(job, route, self._counting_health, conversation_of(request) if route.pool else b"").run()

    def embed(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        request, writer = api.accept_embedding(body, exchange.url)
        addresses = storage_addresses(
            {"passed_on": [request.params, request.vendor_params, *request.original]}
        )
        route = self._route(exchange, request, addresses)
        job = Embedding(exchange, request, writer, route, self._worker.mends)
        relay = Relay(job, route, self._worker.health, exchange.record.id.encode())
        if self._accounts:
            return self._accounts.charge_for(
                relay.run, exchange.caller, exchange.record, route, tokens_in_prompt(request)
            )
        return relay.run()

    def _route(self, exchange: Exchange, request: Request | EmbeddingRequest, addresses: set[str]) -> Route:
        exchange.record.model = request.model
        self._bound.check(exchange.caller, request)
        route = self._routing.route(request.model, exchange.caller, isinstance(request, EmbeddingRequest))
        route = within_storage_prefixes(route, addresses)
        return self._accounts.priced(exchange.caller, route) if self._accounts else route


def _accept(api: ClientApi, exchange: Exchange, body: Json) -> tuple[Request, Writer, set[str]]:
    addresses = storage_addresses(body)
    return *api.accept(body, exchange.headers, exchange.record.id, exchange.url), addresses
