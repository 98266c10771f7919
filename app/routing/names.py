"""From the model that a client names to its route."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import NamedTuple

from adapters.catalog.presets import BEFORE_SLASH
from adapters.errors import GatewayError
from app.routing.route import Route, Target
from app.settings.aliases import AliasSettings, filled, name_pattern
from app.settings.base import canonical
from app.settings.root import Settings
from app.upstream.caller import Caller
from app.upstream.upstream import Upstream

MAX_REMEMBERED = 256  # Routes that are cached. There is a bound since clients choose the names.


class Found(NamedTuple):
    route: Route
    alias: str | None = None  # The alias or the pattern that the name matched.
    same_model: bool = False


class Routing:
    def __init__(self, settings: Settings, upstreams: Mapping[str, Upstream]) -> None:
        self.upstreams = upstreams
        self.aliases_only = settings.aliases_only
        self.aliases = [name for name in settings.aliases if "*" not in name]
        self.default = upstreams[settings.default_upstream] if settings.default_upstream else None
        self._by_prefix = {canonical(name): upstream for name, upstream in upstreams.items()}
        self._by_alias = {canonical(name): settings.aliases[name] for name in self.aliases}
        self._aliases_and_patterns = {canonical(name) for name in settings.aliases}
        patterns = sorted((name for name in settings.aliases if "*" in name), key=len, reverse=True)
        self._patterns = [(name, name_pattern(name), settings.aliases[name]) for name in patterns]
        self._find = lru_cache(MAX_REMEMBERED)(self._look_up)

    def route(self, name: str, caller: Caller, for_vectors: bool = False) -> Route:
        """With the targets that the caller's key allows. Raises a 403 or a 404.

        Vectors of two models cannot be compared, so `for_vectors` keeps to the first target's model.
        """
        route, alias, same_model = self._find(name)
        if for_vectors and not same_model and route.targets:
            model = route.targets[0].model
            route = route.only(lambda target: target.model == model)
        for allowed in (caller.models, caller.client_models):
            if allowed is not None:
                route = self._within(allowed, route, name, alias)
        if not (route.fallbacks or route.pool):
            raise self._not_found(name)
        return route

    def is_alias(self, name: str) -> bool:
        return self._find(name).alias is not None

    def wildcards_for(self, caller: Caller) -> dict[str, Target]:
        """The patterns whose names this caller's list of models needs, each with its first target.

        Other callers see the same models as UPSTREAM/MODEL.
        """
        named = set(map(canonical, (*(caller.models or ()), *(caller.client_models or ()))))
        wanted = (
            (name, alias)
            for name, _, alias in self._patterns
            if self.aliases_only or canonical(name) in named
        )
        return {name: self._route_of(alias).targets[0] for name, alias in wanted}

    def _look_up(self, name: str) -> Found:
        if alias := self._by_alias.get(canonical(name)):
            return Found(self._route_of(alias), name, alias.same_model)
        upstream, model = self._split(name)
        for pattern, regex, alias in self._patterns:
            # UPSTREAM/MODEL is an exact name too, so only a pattern that spells the slash out takes it.
            if (self.aliases_only or model == name or "/" in pattern) and (match := regex.fullmatch(name)):
                return Found(self._route_of(alias, match.groups()), pattern, alias.same_model)
        if self.aliases_only:
            return Found(Route(""))
        if not (upstream and model) or (model == name and self._misses_an_upstream(name, upstream)):
            return Found(Route(""))
        return Found(Route(upstream.settings.vendor, fallbacks=[Target(upstream, model)]))

    def _misses_an_upstream(self, name: str, default: Upstream) -> bool:
        """A prompt for `lcoal/qwen3` must not go to the default upstream, which may be a cloud."""
        prefix, slash, _ = name.partition("/")
        if not slash or len(self.upstreams) < 2:
            return False
        is_its_kind = re.fullmatch(BEFORE_SLASH.get(default.settings.vendor, ".*"), prefix, re.DOTALL)
        return not is_its_kind or bool(self._nearly_named(prefix))

    def _nearly_named(self, prefix: str) -> Upstream | None:
        given = canonical(prefix)
        return next((each for name, each in self._by_prefix.items() if _is_one_slip_from(given, name)), None)

    def _not_found(self, name: str) -> GatewayError:
        prefix, _, model = name[:100].partition("/")
        names = [
            *(f"{upstream}/MODEL" for upstream in self.upstreams if not self.aliases_only),
            *self.aliases,
        ]
        advice = f"Name one as: {', '.join(names + [pattern for pattern, _, _ in self._patterns])}."
        if model and not self.aliases_only and (meant := self._nearly_named(prefix)):
            advice = f"Did you mean {f'{meant.name}/{model}'!r}? {advice}"
        return GatewayError(404, "model_not_found", f"Unknown model {name[:100]!r}. {advice}", param="model")

    def _within(self, allowed: list[str], route: Route, name: str, alias: str | None) -> Route:
        if not (alias and self._names_alias(allowed, name, alias)):
            route = route.only(lambda target: self._is_allowed(target, allowed))
        if not route.targets:  # Also for an unknown name, since the 404 lists other keys' models.
            message = f"This key may not use the model {name[:100]!r}."
            raise GatewayError(403, "model_not_allowed", message, param="model")
        return route

    def _names_alias(self, allowed: list[str], name: str, alias: str) -> bool:
        """Where every name is an alias, a pattern such as `claude-*` can only be meant for those."""
        if {canonical(alias), canonical(name)} & set(map(canonical, allowed)):
            return True
        return self.aliases_only and any(name_pattern(glob).fullmatch(name) for glob in allowed)

    def _route_of(self, alias: AliasSettings, stars: Sequence[str] = ()) -> Route:
        def targets(names: Iterable[str]) -> list[Target]:
            splits = (self._split(name) for name in names)
            return [Target(upstream, filled(model, stars)) for upstream, model in splits if upstream]

        pool, fallbacks = targets(alias.pool), targets(alias.fallbacks)
        weights = dict(zip(pool, alias.weights or [1] * len(pool), strict=True))
        vendor = (pool or fallbacks)[0].upstream.settings.vendor
        route = Route(vendor, weights, fallbacks, targets(alias.overflow), alias.hedge_after, alias.defaults)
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


def _is_one_slip_from(given: str, name: str) -> bool:
    """One letter is added, lost or changed, or two are swapped."""
    if len(given) == len(name):
        differing = [(ours, theirs) for ours, theirs in zip(given, name, strict=True) if ours != theirs]
        return len(differing) == 1 or (len(differing) == 2 and differing[0] == differing[1][::-1])
    shorter, longer = sorted((given, name), key=len)
    without_one = (longer[:at] + longer[at + 1 :] for at in range(len(longer)))
    return len(longer) == len(shorter) + 1 and shorter in without_one
