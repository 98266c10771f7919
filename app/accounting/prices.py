"""What an attempt cost: at the operator's price, or as the vendor reports, or by the built-in table."""

import fnmatch
import re
from collections.abc import Mapping
from functools import lru_cache

from adapters.catalog.billing import reported_cost
from app.accounting import price_table
from app.accounting.rates import Rates
from app.accounting.tokens import Tokens
from app.results import AttemptResult
from app.settings.base import canonical
from app.settings.prices import PriceSettings
from app.settings.upstream import UpstreamSettings

MAX_REPORTED_COST = 10_000  # More than this for one answer is a vendor's fault.


class Prices:
    def __init__(self, own: Mapping[str, PriceSettings], upstreams: Mapping[str, UpstreamSettings]) -> None:
        # The most exact name first: one without a star, or else the longest.
        names = sorted(own, key=lambda name: ("*" in name, -len(name)))
        self._own = [(*_matcher(name), _rates(own[name])) for name in names]
        self._own_rates = lru_cache(maxsize=4096)(self._find_own_rates)
        self._providers = {
            name: price_table.provider_of(upstream.vendor, upstream.adapter().endpoint.base_url)
            for name, upstream in upstreams.items()
        }

    def knows(self, upstream: str, model: str) -> bool:
        """A vendor's report does not count here, since an answer that is cut short has none."""
        provider = self._providers.get(upstream)
        return bool(self._own_rates(upstream, model) or (provider and price_table.has_price(provider, model)))

    def quote(self, upstream: str, model: str, prompt_tokens: int, output_tokens: int) -> float | None:
        """The dollars for so much text at the standard tier, with no cache. None if there is no price."""
        tokens = Tokens(prompt_tokens, output_tokens)
        if rates := self._own_rates(upstream, model):
            return rates.cost(tokens)
        provider = self._providers.get(upstream)
        return price_table.cost(provider, model, tokens, None) if provider else None

    def cost(self, attempt: AttemptResult, tokens: Tokens) -> float | None:
        if rates := self._own_rates(attempt.upstream, attempt.model):
            return rates.cost(tokens)
        reported = reported_cost(attempt.usage) if attempt.usage and attempt.usage.extra else None
        if reported is None or not 0 <= reported <= MAX_REPORTED_COST:
            return self._listed_cost(attempt, tokens)
        # The vendor's figure for an answer that was cut short may be from before the cut.
        return max(reported, self._listed_cost(attempt, tokens) or 0) if tokens.is_estimate else reported

    def _listed_cost(self, attempt: AttemptResult, tokens: Tokens) -> float | None:
        if provider := self._providers.get(attempt.upstream):
            # The name that was asked for comes first: at Bedrock it also says the region, which has a price.
            for model in filter(None, (attempt.model, attempt.answered_model)):
                if (cost := price_table.cost(provider, model, tokens, attempt.usage)) is not None:
                    return cost
        return None

    def _find_own_rates(self, upstream: str, model: str) -> Rates | None:
        upstream = canonical(upstream)
        return next((rates for at, name, rates in self._own if at == upstream and name.match(model)), None)


def _matcher(name: str) -> tuple[str, re.Pattern[str]]:
    """A `[` is escaped, since it is part of names such as `claude-sonnet-4-5[1m]`."""
    upstream, _, model = name.partition("/")
    return canonical(upstream), re.compile(fnmatch.translate(model.replace("[", "[[]")), re.IGNORECASE)


def _rates(price: PriceSettings) -> Rates:
    return Rates.of(price.input, price.output, price.cache_read, price.cache_write)
