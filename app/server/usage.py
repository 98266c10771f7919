"""GET /v1/usage: what the caller has spent."""

from adapters.json_values import Json, encode
from app.accounting.accounts import Accounts
from app.accounting.refusals import usage_not_kept
from app.relay.job import Exchange


async def usage(accounts: Accounts | None, exchange: Exchange, _: Json) -> None:
    if not accounts:
        raise usage_not_kept()
    await exchange.sink.respond(encode(await accounts.usage(exchange.caller)))
