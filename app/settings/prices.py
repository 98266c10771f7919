"""`[prices."UPSTREAM/MODEL"]`: what a model costs, in dollars for a million tokens."""

from collections.abc import Collection, Iterable
from typing import Annotated

from pydantic import Field

from app.settings.base import Section, canonical, suggestion
from app.settings.spelling import dotted

Dollars = Annotated[float, Field(ge=0, le=1e6)]


class PriceSettings(Section):
    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None  # These two are as `input` if not given.
    cache_write: Dollars | None = None


def check_price_names(names: Iterable[str], upstreams: Collection[str]) -> None:
    known = set(map(canonical, upstreams))
    for name in names:
        upstream, _, model = name.partition("/")
        if not model or canonical(upstream) not in known:
            hint = suggestion(upstream, upstreams) if model else 'Write it as [prices."local/qwen3"].'
            raise ValueError(
                f"{dotted(('prices', name))}: the name is not UPSTREAM/MODEL with a known upstream. {hint}"
            )
