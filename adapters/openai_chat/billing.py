"""The bill for usage in OpenAI's shape, with the fields that compatible vendors add to it."""

from adapters.billing import Bill, bill_for_tokens, fields_of, quantity, shows_work, tier_named
from adapters.deltas import Usage
from adapters.json_values import Json

TICKS_PER_DOLLAR = 10**10
MAX_REPORTED_COST = 10_000  # More than this for one answer is a vendor's fault.
# Work that has a price at its vendor and none in the price table.
UNPRICED = (
    "num_sources_used",  # xAI
    "num_server_side_tools_used",  # xAI
    "plugins",  # DashScope
    "characters",  # DashScope
    "web_search_usage",  # Xiaomi
    "prompt_audio_seconds",  # Mistral
)


def chat_bill(usage: Usage | None, tier: object = None) -> Bill:
    if not usage:
        return Bill(None, [], tier_named(tier))
    details = usage.prompt_details
    bill = bill_for_tokens(usage, fields_of(details.get("cached_tokens_details")))
    if lifetimes := details.get("cache_write_tokens_details"):
        bill.reclassify(
            "cache_write_12h", "cache_write", quantity(fields_of(lifetimes).get("ttl_12h_tokens"))
        )
    if (written := details.get("cache_creation_input_tokens")) and not details.get("cache_write_tokens"):
        bill.reclassify("cache_write", "input", quantity(written))  # DashScope
    if extra := usage.extra:
        tier = tier or extra.get("service_tier")
        searches = fields_of(extra.get("server_tool_use")).get("web_search_requests")  # OpenRouter
        bill.add("web_search", quantity(searches or extra.get("num_search_queries")))  # Perplexity
        bill.add("citation", quantity(extra.get("citation_tokens")))
        bill.has_unpriced |= any(shows_work(extra[name]) for name in UNPRICED if name in extra)
        bill.dollars = reported_cost(extra)
        bill.has_unpriced |= extra.get("is_byok") is True  # The table lacks OpenRouter's fee.
    bill.tier = tier_named(tier)
    return bill


def reported_cost(usage: Json) -> float | None:
    """The vendor's own figure, in dollars."""
    cost = _figure_in(usage)
    return cost if cost is not None and 0 <= cost <= MAX_REPORTED_COST else None


def _figure_in(usage: Json) -> float | None:
    match usage:
        # OpenRouter, when the vendor behind it bills the account directly. `cost` is then only its fee.
        case {
            "is_byok": True,
            "cost": int() | float() as fee,
            "cost_details": {"upstream_inference_cost": int() | float() as cost},
        }:
            return fee + cost if max(abs(fee), abs(cost)) <= MAX_REPORTED_COST else None
        case {"is_byok": True}:
            return None
        case (
            {"cost": int() | float() as cost}  # OpenRouter
            | {"cost": {"total_cost": int() | float() as cost}}  # Perplexity
        ):
            return cost
        # Resellers, such as Azure, pass these two on as 0 and bill at their own prices.
        case {"estimated_cost": int() | float() as cost} if cost:  # DeepInfra
            return cost
        case {"cost_in_usd_ticks": int(ticks)} if 0 < ticks < 2**63:  # xAI
            return ticks / TICKS_PER_DOLLAR
    return None
