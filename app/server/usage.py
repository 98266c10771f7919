"""GET /v1/usage: what the caller has spent."""

from adapters.json_values import Json, encode
from app.accounting.accounts import Accounts
from app.relay.exchange import Exchange


async def usage(accounts: Accounts, exchange: Exchange, _: Json) -> None:
    await exchange.sink.respond(encode(await accounts.usage(exchange.caller.name)))
