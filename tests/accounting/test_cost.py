"""What an attempt costs, and what is estimated."""

import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage as Units
from genai_prices import calc_price
from pydantic import ValidationError

from adapters.catalog.billing import PRICE_PROVIDERS
from adapters.catalog.presets import PRESETS
from adapters.deltas import Usage
from adapters.errors import GatewayError, VendorError, truncated, upstream_error
from app.accounting import periods, price_table
from app.accounting.tokens import Tokens
from app.observability.request_log import cost_fields
from tests.accounting.attempts import a_worker, attempt, settings

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("clean_environment")]

LEFT = GatewayError(499, "client_closed", "")
OWN = {"local/m": {"input": 2, "output": 10, "cache_read": 0.5}}
SONNET = "claude/claude-sonnet-4-5"


async def charged(*attempts, prices=OWN):
    async with a_worker(settings(prices=prices)) as accounts:
        ticket = await accounts.admit(None, 100)
        return cost_fields(accounts.settle(ticket, attempts))


async def millionths(*attempts, **more):
    return round((await charged(*attempts, **more))["cost_usd"] * 1e6, 3)


async def test_cached_tokens_have_their_own_prices():
    usage = Usage(1000, 10, None, {"cached_tokens": 600, "cache_write_tokens": 100}, {"reasoning_tokens": 4})
    assert await charged(attempt(usage=usage)) == {
        "cost_usd": (300 * 2 + 600 * 0.5 + 100 * 2 + 10 * 10) / 1e6,
        "cache_read_tokens": 600,
        "cache_write_tokens": 100,
        "reasoning_tokens": 4,
    }


async def test_the_operator_comes_before_the_vendor_and_the_vendor_before_the_table():
    target, own = "router/openai/gpt-4o", {"Router/openai/*": {"input": 7, "output": 0}}
    reported = Usage(1, 1, extra={"cost": 5e-6})
    assert await millionths(attempt(target, reported), prices=own) == 7
    assert await millionths(attempt(target, reported)) == 5
    assert await millionths(attempt(target, Usage(1, 1))) == 12.5


async def test_the_most_exact_name_gives_the_price():
    names = {"local/*": 1, "local/qwen*": 2, "local/qwen3": 3, "local/q[1]": 4}
    prices = {name: {"input": price, "output": 0} for name, price in names.items()}
    for model, price in {"llama": 1, "qwen3-8b": 2, "Qwen3": 3, "q[1]": 4, "q1": 1}.items():
        assert await millionths(attempt(f"local/{model}", Usage(1, 0)), prices=prices) == price


@pytest.mark.parametrize(
    "extra",
    [
        {"cost": 3e-6, "is_byok": False, "cost_details": {"upstream_inference_cost": 3e-6}},
        {"cost": 1e-6, "is_byok": True, "cost_details": {"upstream_inference_cost": 2e-6}},
        {"cost": {"request_cost": 1e-6, "total_cost": 3e-6}},
        {"cost_in_usd_ticks": 30_000},
        {"estimated_cost": 3e-6},
    ],
)
async def test_each_vendors_way_to_report_a_cost(extra):
    assert await millionths(attempt("local/other", Usage(1, 1, extra=extra))) == 3


@pytest.mark.parametrize("cost", [None, -1, float("nan"), 1e300, "0", {"total_cost": None}])
async def test_an_unknown_cost_is_left_out(cost):
    assert "cost_usd" not in await charged(attempt("local/gpt-4o", Usage(1, 1, extra={"cost": cost})))


async def test_a_compatible_upstream_is_known_by_its_address():
    assert await millionths(attempt("relay/deepseek-chat", Usage(1000, 1))) > 0


async def test_a_deployment_is_priced_by_the_model_that_answered():
    assert await millionths(attempt("claude/prod", Usage(10, 1), answered_model="claude-sonnet-4-5")) == 45


async def test_a_long_prompt_is_priced_by_its_tier():
    assert await millionths(attempt(SONNET, Usage(200_000, 1))) == 200_000 * 3 + 15
    assert await millionths(attempt(SONNET, Usage(200_001, 1))) == 200_001 * 6 + 22.5


async def test_hour_long_cache_writes_and_searches_cost_more():
    extra = {
        "cache_creation": {"ephemeral_1h_input_tokens": 60},
        "server_tool_use": {"web_search_requests": 1},
    }
    usage = Usage(100, 0, None, {"cache_write_tokens": 100}, extra=extra)
    assert await millionths(attempt(SONNET, usage)) == 60 * 6 + 40 * 3.75 + 10_000


@pytest.mark.parametrize("moment", ["2025-06-01T03:00", "2025-06-01T18:00", "2026-12-01T12:00"])
def test_cached_rates_agree_with_the_library(moment, monkeypatch):
    when, chance, compared = datetime.fromisoformat(moment).replace(tzinfo=UTC), random.Random(moment), 0
    monkeypatch.setattr(price_table, "time", when.timestamp)
    for provider in sorted(set(PRICE_PROVIDERS.values()) - {"openrouter"}):
        for model in price_table.PROVIDERS[provider].models:
            tokens = Tokens(chance.choice([5000, 150_000, 900_000]), 700, 2000, 1000, 300)
            if (cost := price_table.cost(provider, model.id, tokens, None)) is not None:
                units = Units(
                    input_tokens=tokens.prompt,
                    output_tokens=700,
                    cache_read_tokens=2000,
                    cache_write_tokens=1000,
                    output_reasoning_tokens=300,
                )
                theirs = calc_price(units, model.id, provider_id=provider, genai_request_timestamp=when)
                assert cost == pytest.approx(float(theirs.total_price)), model.id
                compared += 1
    assert compared > 300


def test_the_providers_are_those_of_presets():
    assert PRICE_PROVIDERS.keys() <= PRESETS.keys()


async def test_a_failed_attempt_that_reported_usage_costs_too():
    failed = attempt(usage=Usage(100, 0), error=VendorError(529, None, "Overloaded"))
    assert await millionths(failed, attempt(usage=Usage(100, 1))) == 410


@pytest.mark.parametrize(
    ("fields", "prompt", "completion"),
    [
        ({"output_size": 400}, 100, 100),
        ({"output_size": 400, "usage": Usage(0, 0)}, 100, 100),
        ({"output_size": 400, "error": truncated("")}, 100, 100),
        ({"output_size": 400, "error": LEFT, "usage": Usage(70, 1)}, 70, 100),
        ({"error": LEFT}, 100, 0),
        ({"error": LEFT, "status": None}, 100, 0),
        ({"error": upstream_error("upstream_content_timeout", "", status=504)}, 100, 0),
    ],
)
async def test_what_the_vendor_did_not_report_is_estimated(fields, prompt, completion):
    line = await charged(attempt(**fields))
    assert (line["cost_usd"], line["cost_estimated"]) == ((prompt * 2 + completion * 10) / 1e6, True)


@pytest.mark.parametrize(
    "fields",
    [
        {"error": VendorError(429, None, ""), "status": 429},
        {"error": VendorError(529, None, "")},
        {"error": upstream_error("upstream_unreachable", ""), "status": None},
        {"error": LEFT, "status": None, "request_bytes": 0},
    ],
)
async def test_an_attempt_that_was_not_worked_on_is_not_charged(fields):
    assert await charged(attempt(**fields)) == {}


@pytest.mark.parametrize(
    ("period", "end"), [("2026-12", "2027-01-01"), ("2028-02", "2028-03-01"), ("2028-02-28", "2028-02-29")]
)
def test_periods_end_by_the_calendar(period, end):
    assert periods.as_text(periods.end_of(period)) == f"{end}T00:00:00Z"


@pytest.mark.parametrize("name", ["m", "locl/m"])
def test_a_price_must_name_an_upstream(name):
    with pytest.raises(ValidationError, match="UPSTREAM/MODEL"):
        settings(prices={name: {"input": 1, "output": 1}})


def test_a_gateway_without_any_of_this_loads_none_of_it():
    program = """
import sys
from app.server.application import Gateway
from app.settings.root import Settings
Gateway(Settings())
assert not {"genai_prices", "redis", "sqlite3"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
