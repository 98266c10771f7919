"""The table that comes with genai-prices. Its updater, the one part that uses the network, is never run.

The library takes 300 µs for a calculation, so the usual case of text tokens is worked out from cached rates.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from time import time

from genai_prices import Usage as Units
from genai_prices.data import providers
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from adapters.catalog.billing import PRICE_PROVIDERS, service_level, special_units
from adapters.deltas import Usage
from app.accounting.rates import Rates
from app.accounting.tokens import Tokens

PROVIDERS = {provider.id: provider for provider in providers}
RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
# What a request of text alone may have to pay beside those.
SURCHARGES = ("requests_kcount", "output_reasoning_mtok")


def provider_of(vendor: str, base_url: str) -> str | None:
    """By its address first, since a vendor's protocol is also spoken by others, at other prices."""
    by_address = (provider.id for provider in providers if re.match(provider.api_pattern, base_url))
    return next(by_address, PRICE_PROVIDERS.get(vendor))


def has_price(provider: str, model: str) -> bool:
    return bool(_tiers(provider, model, _minute()))


def cost(provider: str, model: str, tokens: Tokens, usage: Usage | None) -> float | None:
    minute = _minute()
    if not (found := _tiers(provider, model, minute)):
        return None
    tiers, has_surcharge = found
    units, level = (special_units(usage), service_level(usage)) if usage else ({}, {})
    if units or level or has_surcharge:
        units |= {
            "input_tokens": tokens.prompt,
            "output_tokens": tokens.completion,
            "cache_read_tokens": tokens.cache_read,
            "cache_write_tokens": tokens.cache_write,
            "output_reasoning_tokens": tokens.reasoning,
        }
        with suppress(ValueError):  # The counts contradict each other, or do not say how they overlap.
            price = _price(provider, model, minute, level)
            return float(price.calc_price(Units(**units))["total_price"])
    return next(rates for start, rates in tiers if tokens.prompt > start).cost(tokens)


def _minute() -> int:
    """Prices change at the start of a day, or for off-peak hours, of a minute."""
    return int(time() // 60)


@lru_cache(maxsize=4096)
def _model(provider: str, name: str) -> ModelInfo | None:
    return PROVIDERS[provider].find_model(name, all_providers=providers) if provider in PROVIDERS else None


def _price(provider: str, name: str, minute: int, level: dict[str, str] | None = None) -> ModelPrice:
    model = _model(provider, name)
    return model.get_prices(datetime.fromtimestamp(minute * 60, UTC), level) if model else ModelPrice()


@lru_cache(maxsize=4096)
def _tiers(provider: str, model: str, minute: int) -> tuple[list[tuple[int, Rates]], bool] | None:
    """The rates for a prompt longer than each size, longest first, and whether there is more to pay."""
    price = _price(provider, model, minute)
    if price.input_mtok is None:
        return None
    listed = [getattr(price, name) for name in RATES]
    starts = {tier.start for rate in listed if isinstance(rate, TieredPrices) for tier in rate.tiers}
    tiers = []
    for start in sorted({-1, *starts}, reverse=True):
        prompt, output, read, write = (_rate_past(start, rate) for rate in listed)
        assert prompt is not None
        tiers.append((start, Rates.of(prompt, output or 0, read, write)))
    return tiers, any(getattr(price, name) for name in SURCHARGES)


def _rate_past(start: int, rate: TieredPrices | float | None) -> float | None:
    if isinstance(rate, TieredPrices):
        return float(next((tier.price for tier in reversed(rate.tiers) if tier.start <= start), rate.base))
    return None if rate is None else float(rate)
