"""The handlers that ask a model. Each reads its request, finds the route, and starts the relay."""

from collections.abc import Awaitable, Mapping
from typing import Final

from adapters.json_values import Json
from adapters.request import Request
from app.accounting.accounts import Accounts
from app.apis.base import ClientApi, Writer
from app.capture.keeper import Keeper
from app.estimates import tokens_in_prompt
from app.offload import offload
from app.relay.counting import Counting
from app.relay.embedding import Embedding
from app.relay.exchange import Exchange
from app.relay.generation import Generation
from app.relay.prompt import Prompt
from app.relay.relay import Relay
from app.routing.health import Health
from app.routing.names import Routing
from app.routing.pool import conversation_of
from app.routing.route import Route
from app.server.bound_keys import refuse_advisors, refuse_other_models
from app.server.worker import Worker

TRACED_PARAMS: Final = ("max_tokens", "max_completion_tokens", "temperature", "top_p")


class Handlers:
    def __init__(
        self, routing: Routing, keeper: Keeper | None, accounts: Accounts | None, worker: Worker
    ) -> None:
        self._routing = routing
        self._keeper = keeper
        self._accounts = accounts
        self._worker = worker
        self._counting_health = Health()  # A count says nothing of whether a target can answer.

    def answer(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        if exchange.has_large_body():
            return self._answer_large(api, exchange, body)
        return self._answer(exchange, *api.accept(body, exchange.headers, exchange.record.id, exchange.url))

    async def _answer_large(self, api: ClientApi, exchange: Exchange, body: Json) -> None:
        work = self._answer(
            exchange, *await offload(api.accept, body, exchange.headers, exchange.record.id, exchange.url)
        )
        del body  # A long stream should not hold a long prompt.
        await work

    def _answer(self, exchange: Exchange, request: Request, writer: Writer) -> Awaitable[None]:
        record = exchange.record
        record.parameters = {name: request.params[name] for name in TRACED_PARAMS if name in request.params}
        record.parameters["stream"] = request.stream
        route = self._route(exchange, request.model, request.params, request.vendor_params)
        refuse_advisors(exchange.caller, request)
        job = Generation(exchange, request, writer, route, self._worker.mends, self._keeper)
        relay = Relay(job, route, self._worker.health, conversation_of(request) if route.pool else b"")
        if self._accounts:
            return self._accounts.charge_for(relay.run, record, tokens_in_prompt(request))
        return relay.run()

    async def count(self, api: ClientApi, exchange: Exchange, body: Json) -> None:
        """No vendor bills a count, so it is charged to no one."""
        if exchange.has_large_body():
            request = await offload(api.accept_count, body, exchange.headers, exchange.url)
        else:
            request = api.accept_count(body, exchange.headers, exchange.url)
        route = self._route(exchange, request.model, request.params, request.vendor_params)
        job = Counting(exchange, request, Prompt(request, route.vendor, exchange, self._worker.mends))
        await Relay(job, route, self._counting_health, conversation_of(request) if route.pool else b"").run()

    def embed(self, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
        request, writer = api.accept_embedding(body, exchange.url)
        route = self._route(exchange, request.model, request.params, request.vendor_params)
        job = Embedding(exchange, request, writer, route)
        relay = Relay(job, route, self._worker.health, exchange.record.id.encode())
        if self._accounts:
            return self._accounts.charge_for(relay.run, exchange.record, tokens_in_prompt(request))
        return relay.run()

    def _route(self, exchange: Exchange, model: str, *passed_on: Mapping[str, object]) -> Route:
        exchange.record.model = model
        refuse_other_models(exchange.caller, *passed_on)
        route = self._routing.route(model, exchange.caller)
        return self._accounts.priced(exchange.caller.name, route) if self._accounts else route
