"""From the model that a client names to the targets that may answer."""

import time
from collections.abc import Mapping
from fnmatch import fnmatchcase

from adapters.errors import GatewayError
from app.settings.base import canonical
from app.settings.root import Settings
from app.upstream.caller import Caller
from app.upstream.upstream import Upstream

FAILURES_TO_DEMOTE = 3
DEMOTION = 30.0


class Target:
    """A model on an upstream. One that belongs to an alias lives on, and remembers how it has fared."""

    def __init__(self, upstream: Upstream, model: str) -> None:
        self.upstream = upstream
        self.model = model
        self._failures = 0
        self._demoted_until = 0.0

    @property
    def is_demoted(self) -> bool:
        return self._failures >= FAILURES_TO_DEMOTE and time.monotonic() < self._demoted_until

    def note_success(self) -> None:
        self._failures = 0

    def note_failure(self) -> None:
        self._failures += 1
        self._demoted_until = time.monotonic() + DEMOTION


class Routing:
    def __init__(self, settings: Settings, upstreams: Mapping[str, Upstream]) -> None:
        self.upstreams = upstreams
        self.aliases = list(settings.aliases)
        self.default = upstreams[settings.default_upstream] if settings.default_upstream else None
        self._by_prefix = {canonical(name): upstream for name, upstream in upstreams.items()}
        self._by_alias = {canonical(alias): self._targets(names) for alias, names in settings.aliases.items()}

    def targets(self, name: str, caller: Caller) -> list[Target]:
        """Those that the caller's key allows, in the order of the settings. Raises a 403 or a 404."""
        alias = self._by_alias.get(canonical(name))
        targets = alias or self._targets([name])
        if caller.models is not None and not (alias and canonical(name) in map(canonical, caller.models)):
            targets = [target for target in targets if self._is_allowed(target, caller.models)]
            if not targets:  # Also for an unknown name, since the 404 lists models that are not this key's.
                message = f"This key may not use the model {name[:100]!r}."
                raise GatewayError(403, "model_not_allowed", message, param="model")
        if not targets:
            choices = ", ".join([f"{upstream}/MODEL" for upstream in self.upstreams] + self.aliases)
            message = f"Unknown model {name[:100]!r}. Name one as: {choices}."
            raise GatewayError(404, "model_not_found", message, param="model")
        return targets

    def _targets(self, names: list[str]) -> list[Target]:
        return [Target(upstream, model) for upstream, model in map(self._split, names) if upstream and model]

    def _split(self, name: str) -> tuple[Upstream | None, str]:
        prefix, slash, model = name.partition("/")
        upstream = self._by_prefix.get(canonical(prefix)) if slash else None
        return (upstream, model) if upstream else (self.default, name)

    def _is_allowed(self, target: Target, patterns: list[str]) -> bool:
        for pattern in patterns:
            if canonical(pattern) in self._by_alias:  # It allows the alias, not a model of the same name.
                continue
            upstream, model = self._split(pattern)
            glob = model.replace("[", "[[]")  # Some names hold brackets.
            if pattern == "*" or (upstream is target.upstream and fnmatchcase(target.model, glob)):
                return True
        return False
