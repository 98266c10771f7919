"""The handler of `POST /v1/embeddings`."""

from collections.abc import Awaitable

from adapters.json_values import Json
from app.apis.embeddings import accept
from app.relay.embedding import Embedding
from app.relay.exchange import Exchange
from app.relay.routing import Routing
from app.server.bound_keys import refuse_other_models


def embed(routing: Routing, exchange: Exchange, body: Json) -> Awaitable[None]:
    request, writer = accept(body)
    exchange.record.model = request.model
    refuse_other_models(exchange.caller, request.params, request.vendor_params)
    return Embedding(exchange, request, writer, routing.targets(request.model, exchange.caller)).run()
