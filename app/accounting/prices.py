"""Prices a bill: at the operator's rates, or as the vendor reports, or by the built-in table."""

import fnmatch
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import lru_cache
from time import time

from genai_prices.types import ModelInfo

from adapters.billing import STANDARD_TIERS, Bill, Item
from adapters.catalog.billing import LAST_OWN_PRICES, is_free, listed_name
from app.accounting import price_table
from app.accounting.rates import Rates, adjusted, completed, own_rates
from app.results import AttemptResult
from app.settings.base import canonical
from app.settings.prices import PriceSettings
from app.settings.upstream import UpstreamSettings

NO_ENTRY = PriceSettings(factor=1)
FREE = Rates(completed({"input": 0, "output": 0}))


class Prices:
    def __init__(self, own: Mapping[str, PriceSettings], upstreams: Mapping[str, UpstreamSettings]) -> None:
        # The most exact name first: one without a star, or else the longest.
        names = sorted(own, key=lambda name: ("*" in name, -len(name)))
        self._entries = [(*_matcher(name), own[name]) for name in names]
        self._adapters = {name: upstream.adapter() for name, upstream in upstreams.items()}
        self._providers = {
            name: price_table.provider_of(upstream.vendor, self._adapters[name].endpoint.base_url) or ""
            for name, upstream in upstreams.items()
        }
        self._entry = lru_cache(maxsize=4096)(self._find_entry)
        self._rates = lru_cache(maxsize=4096)(self._find_rates)

    def knows(self, upstream: str, model: str) -> bool:
        """Whether it has a price.

        A cost that the vendor reports is not enough, since a cut answer lacks that.
        """
        return self.quote(upstream, model, 0, 0) is not None

    def quote(self, upstream: str, model: str, prompt_tokens: int, output_tokens: int) -> float | None:
        """The dollars for so much text at the standard tier, with no cache. None if there is no price."""
        rates = self._rates(upstream, model, None, None, None, time() // 60)
        if "input" not in rates.usual:
            return self._entry(upstream, model).per_request
        return rates.cost_of_text(prompt_tokens, output_tokens)

    def cost(self, attempt: AttemptResult, bill: Bill, is_counted: bool) -> tuple[float | None, bool]:
        """The dollars, and whether they are exact. `is_counted` is false for a bill with estimates in it."""
        entry = self._entry(attempt.upstream, attempt.model)
        if entry.per_request is not None and not bill.usage:
            return entry.per_request, not attempt.error
        reported = None if bill.dollars is None or own_rates(entry) else bill.dollars * entry.factor
        if reported is not None and is_counted:
            return reported, True
        dollars, is_exact = self._sum(attempt, bill, bill.premium if entry.factor <= 1 else 1)
        if entry.per_request is not None and dollars is None:
            return entry.per_request, not attempt.error
        if reported is not None:  # The figure in an answer that was cut short may be from before the cut.
            return max(reported, dollars or 0), False
        return dollars, is_exact and is_counted and not bill.has_unpriced

    def _sum(self, attempt: AttemptResult, bill: Bill, premium: float) -> tuple[float | None, bool]:
        upstream, asked, answered = attempt.upstream, attempt.model, attempt.answered_model
        tier, minute = None if bill.tier in STANDARD_TIERS else bill.tier, time() // 60
        total, is_exact, has_price = 0.0, True, False
        for item in bill.items or [Item({})]:  # An empty bill costs 0 at a priced model, and None at another.
            rates = self._rates(upstream, asked, answered, item.model, tier, minute)
            dollars, is_item_exact = rates.cost(item.quantities, premium)
            total += dollars
            is_exact &= is_item_exact
            has_price |= bool(dollars) or "input" in rates.usual
        return total if has_price else None, is_exact

    def _find_rates(
        self,
        upstream: str,
        asked: str,
        answered: str | None,
        named: str | None,
        tier: str | None,
        minute: float,
    ) -> Rates:
        """`named` is the model of one item of the bill, if the reply says so.

        Prices change at the start of a day or, for off-peak hours, of a `minute`.
        """
        provider, entry = self._providers.get(upstream, ""), self._entry(upstream, asked)

        def find(name: str | None) -> ModelInfo | None:
            return price_table.find_model(provider, listed_name(provider, name, asked)) if name else None

        model = find(answered) or find(asked)
        # A deployment can have any name, so its price is a guess if the reply names a model that we do not
        # know.
        is_guess = bool(model and answered and not find(answered) and not own_rates(entry))
        if named and (named != asked or find(named)):
            is_the_target = find(named) is find(asked) if find(asked) else named == answered
            model, is_guess = find(named), False
            entry = entry if is_the_target else self._entry(upstream, named)

        when = datetime.fromtimestamp(minute * 60, UTC)
        if is_free(provider, asked):
            listed = standard = FREE
        elif model:
            when = min(when, LAST_OWN_PRICES.get((self._adapters[upstream].endpoint.vendor, model.id), when))
            listed = price_table.rates_of(provider, model, tier, when)
            standard = price_table.rates_of(provider, model, None, when)
        else:
            listed = standard = Rates({}, is_exact=not tier)
        # A factor above 1 is the operator's own figure for the region's premium.
        premium = self._adapters[upstream].premium(model.id) if model and entry.factor <= 1 else 1
        return Rates(
            adjusted(listed.usual, standard.usual, entry, premium),
            [
                (start, adjusted(dearer, standard.usual, entry, premium))
                for start, dearer in listed.long_prompts
            ],
            listed.fee * entry.factor,
            listed.is_exact and not is_guess,
        )

    def _find_entry(self, upstream: str, model: str) -> PriceSettings:
        upstream = canonical(upstream)
        return next(
            (entry for at, name, entry in self._entries if at == upstream and name.match(model)), NO_ENTRY
        )


def _matcher(name: str) -> tuple[str, re.Pattern[str]]:
    """A `[` is escaped, since it is part of names such as `claude-sonnet-4-5[1m]`."""
    upstream, _, model = name.partition("/")
    return canonical(upstream), re.compile(fnmatch.translate(model.replace("[", "[[]")), re.IGNORECASE)
