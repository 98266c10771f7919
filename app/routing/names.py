"""From the model that a client names to its route."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from adapters.errors import GatewayError
from app.routing.route import Route, Target
from app.settings.aliases import AliasSettings
from app.settings.base import canonical
from app.settings.root import Settings
from app.upstream.caller import Caller
from app.upstream.upstream import Upstream

MAX_REMEMBERED = 256  # Clients choose the names.


class Routing:
    def __init__(self, settings: Settings, upstreams: Mapping[str, Upstream]) -> None:
        self.upstreams = upstreams
        self.aliases = [name for name in settings.aliases if "*" not in name]
        self.default = upstreams[settings.default_upstream] if settings.default_upstream else None
        self._by_prefix = {canonical(name): upstream for name, upstream in upstreams.items()}
        self._by_alias = {canonical(name): self._route_of(settings.aliases[name]) for name in self.aliases}
        self._aliases_and_patterns = {canonical(name) for name in settings.aliases}
        patterns = sorted((name for name in settings.aliases if "*" in name), key=len, reverse=True)
        self._patterns = [(name, _regex(name), settings.aliases[name]) for name in patterns]
        self._found: dict[str, tuple[str | None, Route]] = {}

    def route(self, name: str, caller: Caller) -> Route:
        """With the targets that the caller's key allows. Raises a 403 or a 404."""
        if name not in self._found:
            if len(self._found) >= MAX_REMEMBERED:
                self._found.clear()
            self._found[name] = self._find(name)
        alias, route = self._found[name]
        if (allowed := caller.models) is not None:
            if not (alias and {canonical(alias), canonical(name)} & set(map(canonical, allowed))):
                route = route.only(lambda target: self._is_allowed(target, allowed))
            if not route.targets:  # Also for an unknown name, since the 404 lists other keys' models.
                message = f"This key may not use the model {name[:100]!r}."
                raise GatewayError(403, "model_not_allowed", message, param="model")
        if not (route.fallbacks or route.pool):
            names = [*(f"{upstream}/MODEL" for upstream in self.upstreams), *self.aliases]
            choices = ", ".join(names + [pattern for pattern, _, _ in self._patterns])
            message = f"Unknown model {name[:100]!r}. Name one as: {choices}."
            raise GatewayError(404, "model_not_found", message, param="model")
        return route

    def is_alias(self, name: str) -> bool:
        return self._find(name)[0] is not None

    def _find(self, name: str) -> tuple[str | None, Route]:
        """The alias that the name matches, if one does, and the route."""
        if route := self._by_alias.get(canonical(name)):
            return name, route
        upstream, model = self._split(name)
        for pattern, regex, alias in self._patterns:
            # UPSTREAM/MODEL is an exact name too, so only a pattern that spells the slash out takes it.
            if (model == name or "/" in pattern) and (match := regex.fullmatch(name)):
                return pattern, self._route_of(alias, match.groups())
        if upstream and model:
            return None, Route(upstream.settings.vendor, fallbacks=[Target(upstream, model)])
        return None, Route("")

    def _route_of(self, alias: AliasSettings, stars: Sequence[str] = ()) -> Route:
        def targets(names: Iterable[str]) -> list[Target]:
            splits = (self._split(name) for name in names)
            return [Target(upstream, _filled(model, stars)) for upstream, model in splits if upstream]

        pool, fallbacks = targets(alias.pool), targets(alias.fallbacks)
        weights = dict(zip(pool, alias.weights or [1] * len(pool), strict=True))
        vendor = (pool or fallbacks)[0].upstream.settings.vendor
        route = Route(vendor, weights, fallbacks, targets(alias.overflow), alias.hedge_after)
        return route.only(lambda target: bool(target.model))

    def _split(self, name: str) -> tuple[Upstream | None, str]:
        prefix, slash, model = name.partition("/")
        upstream = self._by_prefix.get(canonical(prefix)) if slash else None
        return (upstream, model) if upstream else (self.default, name)

    def _is_allowed(self, target: Target, globs: list[str]) -> bool:
        for glob in globs:
            if glob == "*":
                return True
            if canonical(glob) in self._aliases_and_patterns:  # It allows that, and no model of its name.
                continue
            upstream, model = self._split(glob)
            # Some names hold brackets.
            if upstream is target.upstream and fnmatchcase(target.model, model.replace("[", "[[]")):
                return True
        return False


def _regex(pattern: str) -> re.Pattern[str]:
    """Like any alias, it matches in any case, with `-` equal to `_`."""
    literals = (re.escape(canonical(part)).replace("_", "[-_]") for part in pattern.split("*"))
    return re.compile("(.*)".join(literals), re.IGNORECASE | re.DOTALL)


def _filled(model: str, stars: Sequence[str]) -> str:
    matched = iter(stars)
    return re.sub(r"\*", lambda _: next(matched, "*"), model)
