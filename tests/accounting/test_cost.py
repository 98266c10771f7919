"""What an attempt costs, and what is estimated."""

import random
import subprocess
import sys
from datetime import UTC, datetime

import pytest
from genai_prices import Usage as Units
from pydantic import ValidationError

from adapters.catalog.billing import PRICE_PROVIDERS
from adapters.catalog.presets import PRESETS
from adapters.deltas import Usage
from adapters.errors import GatewayError, VendorError, truncated, upstream_error
from app.accounting import periods, price_table
from app.accounting.accounts import load_prices
from app.accounting.charges import charge_of
from app.accounting.prices import Prices
from app.observability.request_log import cost_fields
from app.settings.upstream import UpstreamSettings
from tests.accounting.attempts import attempt, settings

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("clean_environment")]

LEFT = GatewayError(499, "client_closed", "")
OWN = {"local/m": {"input": 2, "output": 10, "cache_read": 0.5}}
SONNET = "claude/claude-sonnet-4-5"


async def charged(*attempts, prices=OWN):
    return cost_fields(charge_of(attempts, 100, load_prices(settings(prices=prices))))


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


async def test_the_most_exact_name_gives_the_price():
    names = {"local/*": 1, "local/qwen*": 2, "local/qwen3": 3, "local/q[1]": 4}
    prices = {name: {"input": price, "output": 0} for name, price in names.items()}
    for model, price in {"llama": 1, "qwen3-8b": 2, "Qwen3": 3, "q[1]": 4, "q1": 1}.items():
        assert await millionths(attempt(f"local/{model}", Usage(1, 0)), prices=prices) == price


async def test_a_compatible_upstream_is_known_by_its_address():
    assert await millionths(attempt("relay/deepseek-chat", Usage(1000, 1))) > 0


@pytest.mark.parametrize("moment", ["2025-06-01T03:00", "2025-06-01T18:00", "2026-12-01T12:00"])
def test_the_rates_agree_with_the_library(moment):
    when, chance, compared = datetime.fromisoformat(moment).replace(tzinfo=UTC), random.Random(moment), 0
    for provider in sorted(set(PRICE_PROVIDERS.values()) - {"openrouter"}):
        for model in price_table.PROVIDERS[provider].models:
            tier, fresh = chance.choice([None, "flex", "priority"]), chance.choice([5000, 150_000, 900_000])
            rates = price_table.rates_of(provider, model, tier, when)
            if "input" in rates.usual:
                ours = {
                    "input": fresh,
                    "output": 400,
                    "reasoning": 300,
                    "cache_read": 2000,
                    "cache_write": 600,
                }
                units = Units(
                    input_tokens=fresh + 3000,
                    output_tokens=700,
                    cache_read_tokens=2000,
                    cache_write_tokens=1000,
                    cache_write_1h_tokens=400,
                    output_reasoning_tokens=300,
                    web_searches=2,
                )
                theirs = model.get_prices(when, tier and {"service_tier": tier}).calc_price(units)[
                    "total_price"
                ]
                cost, _ = rates.cost(ours | {"cache_write_1h": 400, "web_search": 2})
                assert cost == pytest.approx(float(theirs)), model.id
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
        ({"error": truncated("")}, 100, 0),
        ({"error": truncated(""), "status": None}, 100, 0),
        ({"error": upstream_error("upstream_network_timeout", "", status=504), "status": None}, 100, 0),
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
        {"error": upstream_error("upstream_unreachable", "", status=504), "status": None},
        {"error": VendorError(504, None, "")},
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


@pytest.mark.parametrize(
    ("entry", "words"), [({"input": 2.5e-6}, "for a million tokens.*write 2.5"), ({}, "has no price")]
)
def test_a_price_that_cannot_be_meant_is_refused(entry, words):
    with pytest.raises(ValidationError, match=words):
        settings(prices={"local/m": entry})


async def test_a_reply_without_tokens_has_a_price_for_each_request():
    flat = {"local/m": {"per_request": 0.002}}
    assert await millionths(attempt(), prices=flat) == 2000
    assert "cost_estimated" not in await charged(attempt(), prices=flat)
    assert await millionths(attempt(usage=Usage(5, 5)), prices=flat) == 2000
    assert await charged(attempt(error=VendorError(400, None, ""), status=400), prices=flat) == {}
    assert load_prices(settings(prices=flat)).quote("local", "m", 10, 10) == 0.002


def test_a_gateway_without_any_of_this_loads_none_of_it():
    program = """
import sys
from app.server.application import Gateway
from app.settings.root import Settings
Gateway(Settings())
assert not {"genai_prices", "redis"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_vertex_keeps_the_price_of_a_model_that_the_gemini_api_sends_elsewhere(monkeypatch):
    monkeypatch.setattr("app.accounting.prices.time", datetime(2026, 12, 15, tzinfo=UTC).timestamp)
    upstreams = {
        "vertex": UpstreamSettings(vendor="vertex", project="p", location="global", api_key="k"),
        "gemini": UpstreamSettings(vendor="gemini", api_key="k"),
    }
    quotes = [Prices({}, upstreams).quote(name, "gemini-2.5-pro", 0, 10**6) for name in upstreams]
    assert quotes == pytest.approx([10, 3.75])


async def test_the_price_for_a_request_is_an_estimate_if_it_broke():
    flat = {"local/m": {"per_request": 0.002}}
    line = await charged(attempt(error=truncated("cut")), prices=flat)
    assert (line["cost_usd"], line["cost_estimated"]) == (0.002, True)


async def test_a_failure_after_the_vendors_finish_keeps_its_exact_count():
    finished = attempt(usage=Usage(5, 5), error=truncated("cut"), finish_reason="stop", output_size=400)
    assert "cost_estimated" not in await charged(finished)
