"""`[aliases]`: a name of the operator's own for one target or several."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from app.settings.base import SecondsOrOff, Section, canonical


class AliasSettings(Section):
    shorthand: ClassVar[str] = "fallbacks"  # What a string or a list in place of the table stands for.

    pool: list[str] = []
    weights: list[Annotated[float, Field(gt=0, le=1e9)]] = []
    fallbacks: list[str] = []
    overflow: list[str] = []
    hedge_after: SecondsOrOff = 0
    same_model: bool = False  # Its targets' names differ, but their vectors are of one model.

    @property
    def targets(self) -> list[str]:
        return [*self.pool, *self.fallbacks, *self.overflow]

    @model_validator(mode="before")
    @classmethod
    def _expand(cls, value: Any) -> Any:
        return {cls.shorthand: value} if isinstance(value, list) else value

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.pool or self.fallbacks):
            raise ValueError("it has no target. Give one, or a table with `pool` or `fallbacks`.")
        if self.weights and len(self.weights) != len(self.pool):
            raise ValueError(f"it has {len(self.weights)} `weights` for a `pool` of {len(self.pool)}.")
        members = {(canonical(name.partition("/")[0]), name.partition("/")[2]) for name in self.pool}
        if len(members) < len(self.pool):
            raise ValueError("a target is in its `pool` twice. Use `weights` to give it a larger share.")
        if self.hedge_after and len(self.pool) + len(self.fallbacks) < 2:
            raise ValueError("`hedge_after` needs a second target, in `pool` or `fallbacks`.")
        return self
