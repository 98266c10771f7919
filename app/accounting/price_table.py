"""The table that comes with genai-prices. Its updater, the one part that uses the network, is never run.

The library takes 300 µs for a calculation, so only its rates are used.
"""

import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache

from genai_prices.data import providers
from genai_prices.types import ModelInfo, ModelPrice, TieredPrices

from adapters.billing import Kind
from adapters.catalog.billing import PRICE_PROVIDERS
from app.accounting.rates import MILLION, Rates, UnitPrices, completed

PROVIDERS = {provider.id: provider for provider in providers}
# The table's name for the price of each kind, and how many units that price is for.
COLUMNS: dict[Kind, tuple[str, int]] = {
    "input": ("input_mtok", MILLION),
    "input_audio": ("input_audio_mtok", MILLION),
    "input_image": ("input_image_mtok", MILLION),
    "input_video": ("input_video_mtok", MILLION),
    "cache_read": ("cache_read_mtok", MILLION),
    "cache_read_audio": ("cache_audio_read_mtok", MILLION),
    "cache_read_image": ("cache_image_read_mtok", MILLION),
    "cache_read_video": ("cache_video_read_mtok", MILLION),
    "cache_write": ("cache_write_mtok", MILLION),
    "cache_write_1h": ("cache_write_1h_mtok", MILLION),
    "output": ("output_mtok", MILLION),
    "output_audio": ("output_audio_mtok", MILLION),
    "output_image": ("output_image_mtok", MILLION),
    "output_video": ("output_video_mtok", MILLION),
    "reasoning": ("output_reasoning_mtok", MILLION),
    "citation": ("output_citation_mtok", MILLION),
    "web_search": ("web_searches_kcount", 1000),
    "file_search": ("storage_searches_kcount", 1000),
    "audio_seconds": ("audio_hours", 3600),
}
# The table files a tier under one of these, as its vendor does.
TIER_FIELDS = ("service_tier", "speed", "processing")


def provider_of(vendor: str, base_url: str) -> str | None:
    """By its address first, since a vendor's protocol is also spoken by others, at other prices."""
    by_address = (provider.id for provider in providers if re.match(provider.api_pattern, base_url))
    return next(by_address, PRICE_PROVIDERS.get(vendor))


@lru_cache(maxsize=4096)
def find_model(provider: str, name: str) -> ModelInfo | None:
    return PROVIDERS[provider].find_model(name, all_providers=providers) if provider in PROVIDERS else None


def rates_of(provider: str, model: ModelInfo, tier: str | None, when: datetime) -> Rates:
    """`tier` is None for the standard one, which also stands in for any that the table lacks."""
    context = dict.fromkeys(TIER_FIELDS, tier) if tier and _has_tier(provider, model, tier, when) else None
    price = model.get_prices(when, context)
    listed = (getattr(price, column) for column, _ in COLUMNS.values())
    starts = {step.start for rate in listed if isinstance(rate, TieredPrices) for step in rate.tiers}
    return Rates(
        _prices_past(-1, price),
        [(start, _prices_past(start, price)) for start in sorted(starts, reverse=True)],
        _rate_past(-1, price.requests_kcount or 0) / 1000,
        is_exact=bool(context) or not tier,
    )


def _has_tier(provider: str, model: ModelInfo, tier: str, when: datetime) -> bool:
    """A cloud that resells a model has its standard prices, but not always its tiers."""
    return any(model is own for own in PROVIDERS[provider].models) and any(
        all(name in TIER_FIELDS and value == tier for name, value in variant.when.items())
        and (not variant.constraint or variant.constraint.active(when))
        for variant in model.price_variants or ()
    )


def _prices_past(start: int, price: ModelPrice) -> UnitPrices:
    return completed(
        {
            kind: _rate_past(start, rate) / units
            for kind, (column, units) in COLUMNS.items()
            if (rate := getattr(price, column)) is not None
        }
    )


def _rate_past(start: int, rate: TieredPrices | Decimal | float) -> float:
    if isinstance(rate, TieredPrices):
        return float(next((step.price for step in reversed(rate.tiers) if step.start <= start), rate.base))
    return float(rate)
