"""`GET /v1/models` and `/v1/models/{id}`: the names that this caller can ask for."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from adapters.errors import GatewayError
from adapters.json_values import Json, encode
from app.apis.base import Dialect, ListedModel
from app.relay.job import Exchange
from app.routing.names import Routing
from app.routing.route import Target
from app.server.model_list import NOT_LISTED, Listing, ModelList
from app.settings.aliases import filled, name_pattern
from app.upstream.caller import Caller
from app.upstream.upstream import Upstream

ALIAS_OWNER = "ssegate"


class Models:
    def __init__(self, routing: Routing) -> None:
        self._routing = routing
        self._lists = {upstream: ModelList(upstream) for upstream in routing.upstreams.values()}

    async def all(self, dialect: Dialect, exchange: Exchange, _: Json) -> None:
        caller = exchange.caller
        wildcards = self._routing.wildcards_for(caller)
        direct = [] if self._routing.aliases_only else self._open_to(caller)
        behind = [target.upstream for target in wildcards.values() if "*" in target.model]
        upstreams = list(dict.fromkeys([*direct, *behind]))
        # A caller's own key is for one vendor. If several upstreams take such keys, none is sent this one.
        sharing = [upstream for upstream in upstreams if upstream.settings.use_client_key]
        unasked = sharing if len(sharing) > 1 else []
        asked = [upstream for upstream in upstreams if upstream not in unasked]
        fetched = await asyncio.gather(*(self._lists[upstream].get(caller) for upstream in asked))
        listings = dict(zip(asked, fetched, strict=True))
        failures = {upstream: listing.error for upstream, listing in listings.items() if listing.error}

        owners = dict.fromkeys(self._routing.aliases, ALIAS_OWNER)
        for pattern, target in wildcards.items():
            names = _names_under(pattern, target.model, listings.get(target.upstream, NOT_LISTED).names)
            owners |= dict.fromkeys(names, ALIAS_OWNER)
        for upstream in direct:
            for model in listings.get(upstream, NOT_LISTED).names:
                owners.setdefault(f"{upstream.name}/{model}", upstream.name)
        usable = []
        for name, owner in owners.items():
            with suppress(GatewayError):  # The key may not use this model.
                targets = self._routing.route(name, caller).targets
                usable.append(ListedModel(name, owner, _window(targets, listings)))
        if failures and not usable:
            raise _blamed(*next(iter(failures.items())))
        if unlisted := [upstream.name for upstream in (*failures, *unasked)]:
            exchange.sink.headers["x-ssegate-unlisted"] = ", ".join(unlisted)
        await exchange.sink.respond(encode(dialect.model_page(usable, exchange.url)))

    async def one(self, dialect: Dialect, exchange: Exchange, path: Json) -> None:
        if not (name := path["id"]):
            return await self.all(dialect, exchange, path)
        exchange.record.model = name
        targets = self._routing.route(name, exchange.caller).targets
        target, is_alias = targets[0], self._routing.is_alias(name)
        upstream = target.upstream
        listings = {each.upstream: self._lists[each.upstream].known for each in targets}
        # Where a vendor has no list, only a request for an answer can show that a name is wrong.
        if not is_alias and upstream.adapter.models_request(None):
            listing = listings[upstream] = await self._lists[upstream].get(exchange.caller)
            if target.model not in listing.names:
                message = f"it does not list the model {target.model[:100]!r}."
                missing = GatewayError(404, "model_not_found", message, param="model")
                raise _blamed(upstream, listing.error or missing)
        model = ListedModel(name, ALIAS_OWNER if is_alias else upstream.name, _window(targets, listings))
        return await exchange.sink.respond(encode(dialect.model_entry(model)))

    def _open_to(self, caller: Caller) -> list[Upstream]:
        """The upstreams whose models this key may name. No other is waited for, or shown."""
        if caller.models is None or "*" in caller.models:
            return list(self._lists)
        named = set()
        for pattern in caller.models:
            if not self._routing.is_alias(pattern):
                with suppress(GatewayError):
                    named.add(self._routing.route(pattern, Caller()).targets[0].upstream)
        return [upstream for upstream in self._lists if upstream in named]


def _names_under(pattern: str, target: str, models: list[str]) -> list[str]:
    """The names by which an alias with a `*` reaches each of an upstream's models."""
    if "*" not in target:
        return [pattern]  # All its names lead to the same model, so the pattern is listed in their place.
    return [filled(pattern, found.groups()) for found in map(name_pattern(target).fullmatch, models) if found]


def _window(targets: list[Target], listings: Mapping[Upstream, Listing]) -> int | None:
    """The smallest of the targets' windows, if all are known. A model rule counts before a vendor's list."""
    windows = [
        target.upstream.adapter.endpoint.context_tokens(target.model)
        or listings.get(target.upstream, NOT_LISTED).windows.get(target.model, 0)
        for target in targets
    ]
    return min(windows) or None


def _blamed(upstream: Upstream, error: GatewayError) -> GatewayError:
    """The error with the upstream's name in it. It is a copy, since a cached error serves many callers."""
    message = f"upstream `{upstream.name}`: {error.message}"
    headers = error.headers | {"x-ssegate-upstream": upstream.name}
    return type(error)(error.status, error.code, message, kind=error.kind, param=error.param, headers=headers)
