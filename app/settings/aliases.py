"""`[aliases]`: a name of the operator's own for one target or several."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, ClassVar, Self

import msgspec
from pydantic import Field, field_validator, model_validator

from adapters.json_values import Json
from adapters.request import Parameters
from app.settings.base import SecondsOrOff, Section, canonical, suggestion
from app.settings.spelling import dotted

MAX_DEPTH = 16  # Of aliases within aliases.
# These say what is asked, or change the form of the reply, which a client could not foresee.
NO_DEFAULTS = (
    "model",
    "messages",
    "stream",
    "stream_options",
    "n",
    "tools",
    "tool_choice",
    "response_format",
)


class AliasSettings(Section):
    shorthand: ClassVar[str] = "fallbacks"  # What a string or a list in place of the table stands for.

    pool: list[str] = []
    weights: list[Annotated[float, Field(ge=0, le=1e9)]] = []
    fallbacks: list[str] = []
    overflow: list[str] = []
    hedge_after: SecondsOrOff = 0
    same_model: bool = False  # Its targets' names differ, but their vectors are of one model.
    defaults: Json = {}  # For a request's fields, by their names in Chat Completions.

    @property
    def targets(self) -> list[str]:
        return [*self.pool, *self.fallbacks, *self.overflow]

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {cls.shorthand: value} if isinstance(value, list) else value

    @field_validator("defaults")
    @classmethod
    def _usable_in_a_request(cls, defaults: Json) -> Json:
        if refused := next((name for name in NO_DEFAULTS if name in defaults), None):
            raise ValueError(f"`{refused}` cannot have a default.")
        if not isinstance(defaults.get("vendor_params", {}), dict):
            raise ValueError("`vendor_params` must be a table.")
        try:
            # A variable gives every value as text.
            typed = msgspec.convert(defaults, Parameters, strict=False)
            plain: Json = msgspec.json.decode(msgspec.json.encode(defaults | dict(typed)))
        except (msgspec.ValidationError, TypeError) as error:
            raise ValueError(str(error).replace("`$.", "`")) from None
        return plain

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.pool or self.fallbacks):
            raise ValueError("it has no target. Give one, or a table with `pool` or `fallbacks`.")
        if self.weights and len(self.weights) != len(self.pool):
            raise ValueError(f"it has {len(self.weights)} `weights` for a `pool` of {len(self.pool)}.")
        if self.weights and not (any(self.weights) or self.fallbacks):
            raise ValueError("all its `weights` are 0, and it has no `fallbacks`.")
        members = {(canonical(name.partition("/")[0]), name.partition("/")[2]) for name in self.pool}
        if len(members) < len(self.pool):
            raise ValueError("a target is in its `pool` twice. Use `weights` to give it a larger share.")
        return self


class Flattener:
    """Gives each alias with only the targets that can be asked: no other aliases, and none of weight 0."""

    def __init__(self, aliases: Mapping[str, AliasSettings], upstreams: Sequence[str]) -> None:
        self._aliases = aliases
        self._upstreams = upstreams
        self._exact = {canonical(name): name for name in aliases if "*" not in name}
        self._patterns = sorted((name for name in aliases if "*" in name), key=len, reverse=True)
        self._done: dict[str, AliasSettings] = {}

    def flat(self, name: str, path: tuple[str, ...] = ()) -> AliasSettings:
        """Raises ValueError. `path` has the aliases that led here."""
        if name in path:
            circle = " -> ".join(dotted((step,)) for step in (*path[path.index(name) :], name))
            raise ValueError(f"{dotted(('aliases', name))}: it leads back to itself: {circle}.")
        if len(path) > MAX_DEPTH:
            raise ValueError(
                f"{dotted(('aliases', path[0]))}: aliases are nested more than {MAX_DEPTH} deep."
            )
        if name not in self._done:
            alias = self._aliases[name]
            inner = {
                target: self._meaning(target, at, (*path, name)) for at, target in enumerate(alias.targets, 1)
            }
            flat = self._done[name] = _joined(alias, inner)
            if alias.hedge_after and max(len(one.pool) + len(one.fallbacks) for one in (alias, flat)) < 2:
                message = "`hedge_after` needs a second target, in `pool` or `fallbacks`."
                raise ValueError(f"{dotted(('aliases', name))}: {message}")
        return self._done[name]

    def _meaning(self, target: str, number: int, path: tuple[str, ...]) -> AliasSettings:
        prefix, _, model = target.partition("/")
        if model and canonical(prefix) in map(canonical, self._upstreams):
            return AliasSettings(fallbacks=[target])
        if name := self._exact.get(canonical(target)):
            return self.flat(name, path)
        for name in self._patterns:
            # A misspelled upstream must not pass for a name that a pattern such as `*` takes.
            if (
                name != path[-1]
                and ("/" in name or not model)
                and (found := name_pattern(name).fullmatch(target))
            ):
                return _with_stars(self.flat(name, path), found.groups())
        hint = suggestion(prefix, self._upstreams) if model else ""
        place = dotted(("aliases", path[-1]))
        raise ValueError(
            f"{place}: target {number} is not UPSTREAM/MODEL with a known upstream, or an alias. {hint}"
        )


def _joined(alias: AliasSettings, inner: Mapping[str, AliasSettings]) -> AliasSettings:
    """An alias in the front rank shares its weight among its own front rank. Its other targets follow."""
    shares = dict(zip(alias.pool, alias.weights or [1] * len(alias.pool), strict=True))
    front, rest = {name: share for name, share in shares.items() if share}, alias.fallbacks
    if not front and inner[rest[0]].pool:
        front, rest = {rest[0]: 1}, rest[1:]
    pool: dict[str, float] = {}
    later = []
    for name, share in front.items():
        own = inner[name]
        members = dict(zip(own.pool, own.weights, strict=True)) or {own.fallbacks[0]: 1}
        for target, weight in members.items():
            pool[target] = pool.get(target, 0) + share * weight / sum(members.values())
        later += own.fallbacks
    later += [target for name in rest for target in (*inner[name].pool, *inner[name].fallbacks)]
    overflow = [target for name in alias.overflow for target in (*inner[name].pool, *inner[name].fallbacks)]
    overflow += [target for name in (*front, *rest) for target in inner[name].overflow]
    first = inner[next(iter(front or rest))]
    changes = {
        "pool": list(pool),
        "weights": list(pool.values()),
        "fallbacks": [target for target in dict.fromkeys(later) if target not in pool],
        "overflow": list(dict.fromkeys(overflow)),
        "hedge_after": alias.hedge_after or first.hedge_after,
        "same_model": alias.same_model or (first.same_model and len(inner) == 1),
        "defaults": first.defaults | alias.defaults,
    }
    return alias.model_copy(update=changes)


def _with_stars(alias: AliasSettings, stars: Sequence[str]) -> AliasSettings:
    lists = ("pool", "fallbacks", "overflow")
    return alias.model_copy(
        update={name: [filled(one, stars) for one in getattr(alias, name)] for name in lists}
    )


def name_pattern(pattern: str) -> re.Pattern[str]:
    """Like any alias, it matches in any case, with `-` equal to `_`."""
    literals = (re.escape(canonical(part)).replace("_", "[-_]") for part in pattern.split("*"))
    return re.compile("(.*)".join(literals), re.IGNORECASE | re.DOTALL)


def filled(name: str, stars: Sequence[str]) -> str:
    """With what the stars of a pattern matched in the place of its own."""
    matched = iter(stars)
    return re.sub(r"\*", lambda _: next(matched, "*"), name)
