"""The handler of every route that asks a model for an answer."""

from collections.abc import Awaitable

from adapters.errors import GatewayError
from adapters.json_values import Json
from adapters.params import NAMES_OTHER_MODELS
from app.apis.base import ClientApi
from app.relay.exchange import Exchange
from app.relay.relay import Relay
from app.relay.routing import Routes


def answer(routes: Routes, api: ClientApi, exchange: Exchange, body: Json) -> Awaitable[None]:
    request, writer = api(body, exchange.record.id)
    exchange.record.model = request.model
    if exchange.caller.models is not None:
        for field in NAMES_OTHER_MODELS & {
            name.lower() for name in (*request.params, *request.vendor_params)
        }:
            message = f"This key is bound to certain models, so it may not send `{field}`."
            raise GatewayError(403, "model_not_allowed", message, kind="permission_error", param=field)
    return Relay(exchange, request, writer, routes.targets(request.model, exchange.caller)).run()
