"""`[prices."UPSTREAM/MODEL"]`: what a model costs, in dollars for a million tokens."""

from collections.abc import Collection, Iterable
from typing import Annotated, Self

from pydantic import AfterValidator, Field, model_validator

from app.settings.base import Section, canonical, suggestion
from app.settings.spelling import dotted

MIN_TOKEN_PRICE = 0.0001


def _for_a_million(price: float) -> float:
    if 0 < price < MIN_TOKEN_PRICE:
        raise ValueError(
            f"prices are dollars for a million tokens. If this is for one token, write {price * 1e6:g}."
        )
    return price


Dollars = Annotated[float, Field(ge=0, le=1e6)]
TokenPrice = Annotated[Dollars, AfterValidator(_for_a_million)]


class PriceSettings(Section):
    """What is not given follows the price table, if that knows the model."""

    input: TokenPrice | None = None
    output: TokenPrice | None = None
    cache_read: TokenPrice | None = None
    cache_write: TokenPrice | None = None
    factor: Annotated[float, Field(ge=0, le=1000)] = 1  # On the table's prices.
    per_request: Dollars | None = None  # For a reply that reports no tokens.

    @model_validator(mode="after")
    def _gives_a_price(self) -> Self:
        if not self.model_fields_set:
            raise ValueError("it has no price. Give `input` and `output`, a `factor` or `per_request`.")
        return self


def check_price_names(names: Iterable[str], upstreams: Collection[str]) -> None:
    known = set(map(canonical, upstreams))
    for name in names:
        upstream, _, model = name.partition("/")
        if not model or canonical(upstream) not in known:
            hint = suggestion(upstream, upstreams) if model else 'Write it as [prices."local/qwen3"].'
            raise ValueError(
                f"{dotted(('prices', name))}: the name is not UPSTREAM/MODEL with a known upstream. {hint}"
            )
