"""The handler of every route that asks a model for an answer."""

from collections.abc import Awaitable

from adapters.json_values import Json
from app.apis.base import ClientApi
from app.relay.exchange import Exchange
from app.relay.relay import Relay
from app.relay.routing import Routing
from app.server.bound_keys import refuse_other_models


def answer(routing: Routing, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
    request, writer = api.accept(body, {}, exchange.record.id)
    exchange.record.model = request.model
    refuse_other_models(exchange.caller, request.params, request.vendor_params)
    return Relay(exchange, request, writer, routing.targets(request.model, exchange.caller)).run()
