"""The handler of the routes that are not translated."""

from collections.abc import Awaitable
from functools import partial

from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json
from app.accounting.accounts import Accounts
from app.apis.forwarded.request import ForwardedRequest, can_forward_to
from app.apis.forwarded.routes import ForwardedRoute
from app.relay.forwarding import Forwarding
from app.relay.job import Exchange
from app.relay.relay import Relay
from app.routing.names import Routing
from app.routing.route import Route, Target
from app.server.handlers import Work, prepare_and_run
from app.server.reach import BoundModels, storage_addresses, within_storage_prefixes
from app.server.worker import Worker
from app.upstream.caller import Caller


class Forwarder:
    def __init__(
        self, routing: Routing, bound: BoundModels, accounts: Accounts | None, worker: Worker
    ) -> None:
        self._routing = routing
        self._bound = bound
        self._accounts = accounts
        self._worker = worker

    def forward(self, forwarded: ForwardedRoute, exchange: Exchange, body: Json) -> Awaitable[None]:
        return prepare_and_run(partial(self._forwarding, forwarded), exchange, body)

    def _forwarding(self, forwarded: ForwardedRoute, exchange: Exchange, body: Json) -> Work:
        record, caller = exchange.record, exchange.caller
        request = ForwardedRequest(forwarded, body)
        record.operation, record.model = forwarded.operation, request.model or None
        record.parameters = {"stream": request.expected.is_streamed}
        self._bound.check_fields(caller, [request.options])
        route = within_storage_prefixes(self._route(request, caller), storage_addresses(body))
        route = self._accounts.priced(caller, route) if self._accounts else route
        relay = Relay(Forwarding(exchange, request), route, self._worker.health, record.id.encode())
        if not self._accounts:
            return relay.run
        tokens = request.estimate_prompt_tokens(), request.token_limit
        return partial(self._accounts.charge_for, relay.run, caller, record, route, *tokens)

    def _route(self, request: ForwardedRequest, caller: Caller) -> Route:
        route = self._routing.route(request.model, caller) if request.model else self._default_route(caller)
        able = route.only(lambda target: can_forward_to(target.upstream.adapter))
        if not able.targets:
            names = ", ".join(dict.fromkeys(f"`{target.upstream.name}`" for target in route.targets))
            message = (
                f"/v1{request.route.path} is not translated, so it needs an upstream that speaks OpenAI's "
                f"API. This request has only {names}."
            )
            raise RequestError(message, "model", "unsupported_route")
        return able

    def _default_route(self, caller: Caller) -> Route:
        """For a request without a `model`. The vendor chooses one, so the caller must be allowed any."""
        if any(
            allowed is not None and "*" not in allowed for allowed in (caller.models, caller.client_models)
        ):
            message = "This key is bound to certain models, so its requests must name a `model`."
            raise GatewayError(403, "model_not_allowed", message, param="model")
        if self._routing.aliases_only or not (upstream := self._routing.default):
            why = "serves only its aliases" if self._routing.aliases_only else "has no `default_upstream`"
            raise RequestError(f"`model` is required, since the gateway {why}.", "model")
        return Route(upstream.settings.vendor, fallbacks=[Target(upstream, "")])
