"""Each vendor's reply, from its bytes to its cost. Sums are in millionths of a dollar."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.accounting.charges import charge_of
from tests.accounting.replies import (
    attempt_with,
    charged,
    chat,
    claude,
    cohere,
    converse,
    gemini,
    invoked,
    prices_with,
    responses,
)
from tests.support.samples import anthropic_block, sse, typed

pytestmark = pytest.mark.usefixtures("fixed_prices")

FABLE, OPUS, SONNET = "claude-fable-5", "claude-opus-4-8", "claude-sonnet-4-6"
CHAT = {"prompt_tokens": 1000, "completion_tokens": 100}
PLAIN = {"input_tokens": 1000, "output_tokens": 100}
GOOGLE = {"promptTokenCount": 1000, "candidatesTokenCount": 100}
SEARCH = {"type": "web_search_call", "id": "s", "action": {"type": "search"}}


def run(kind, fresh, output, model=None):
    return {"type": kind, "input_tokens": fresh, "output_tokens": output, "model": model}


def handover(category):
    return {"type": "fallback", "trigger": {"type": "refusal", "category": category}}


@pytest.mark.parametrize(
    ("tier", "cost"),
    [
        ("default", (1250 + 1000, False)),
        ("priority", (2500 + 2000, False)),
        ("flex", (625 + 500, False)),
        ("scale", (1250 + 1000, True)),
    ],
)
def test_the_tier_is_the_one_that_the_reply_names(tier, cost):
    assert charged("openai/gpt-5", chat(CHAT, service_tier=tier)) == cost
    assert charged("openai-responses/gpt-5", responses(PLAIN, service_tier=tier)) == cost


def test_a_reseller_that_blanks_the_makers_figure_does_not_make_it_free():
    grok = "azure/grok-4-1-fast-non-reasoning"
    assert charged(grok, chat(CHAT | {"cost_in_usd_ticks": 0})) == (200 + 50, False)
    assert charged("local/m", chat(CHAT | {"estimated_cost": 0.0})) == (None, False)
    assert charged("openrouter/openai/gpt-4o", chat(CHAT | {"cost": 0})) == (0, False)


def test_openrouters_fee_alone_is_not_the_cost_of_an_answer_on_your_own_key():
    assert charged("openrouter/openai/gpt-4o", chat(CHAT | {"cost": 0, "is_byok": True})) == (3500, True)


def test_a_tier_that_is_not_a_word_is_not_passed_on_to_the_log():
    assert attempt_with("openai/gpt-5", chat(CHAT, service_tier="sk-1 and prose")).bill.tier == "unknown"


def test_a_cloud_does_not_have_the_tiers_of_the_vendor_that_it_resells():
    assert charged("azure/gpt-5", chat(CHAT, service_tier="priority")) == (2250, True)


def test_the_model_that_answered_has_the_price():
    assert charged("azure/gpt-5", chat(CHAT, model="gpt-5-nano-2025-08-07")) == (50 + 40, False)
    assert charged("azure/gpt-5", chat(CHAT, model="a-model-of-tomorrow")) == (2250, True)
    assert charged("azure/prod", chat(CHAT, model="a-model-of-tomorrow")) == (None, False)


@pytest.mark.parametrize(("region", "cost"), [("global", 4500), ("us", 4950)])
def test_bedrock_keeps_the_region_that_the_reply_leaves_out(region, cost):
    target = f"bedrock/{region}.anthropic.{SONNET}"
    assert charged(target, invoked(claude(PLAIN, model=SONNET))) == (cost, False)
    assert charged(target, converse(usage={"inputTokens": 1000, "outputTokens": 100})) == (cost, False)


def test_a_fallback_on_bedrock_keeps_the_region_too():
    usage = PLAIN | {"iterations": [run("fallback_message", 1000, 100, OPUS)]}
    assert charged(f"bedrock/global.anthropic.{FABLE}", invoked(claude(usage, model=OPUS))) == (7500, False)


def test_other_spellings_of_a_name_have_its_price():
    assert charged("gemini/models/gemini-3.5-flash", gemini(GOOGLE)) == (2400, False)
    assert charged("openrouter/openai/gpt-4o:free", chat(CHAT, model="openai/gpt-4o")) == (0, False)
    assert charged("openrouter/openai/gpt-4o:nitro", chat(CHAT)) == (3500, False)


def test_each_iteration_has_the_price_of_its_own_model():
    runs = [run("compaction", 500, 50), run("advisor_message", 2000, 10, OPUS), run("message", 1000, 100)]
    cost = 1500 * 3 + 150 * 15 + 2000 * 5 + 10 * 25
    assert charged(f"anthropic/{SONNET}", claude(PLAIN | {"iterations": runs})) == (cost, False)


def test_an_advisor_without_a_price_leaves_an_estimate():
    runs = [run("advisor_message", 2000, 10, "tomorrow"), run("message", 1000, 100)]
    assert charged(f"anthropic/{SONNET}", claude(PLAIN | {"iterations": runs})) == (4500, True)


@pytest.mark.parametrize(
    ("category", "output", "cost", "is_estimate"),
    [
        ("cyber", 0, 0, False),
        (None, 0, 0, False),
        ("bio", 0, 10_000, False),
        ("cyber", 2, 10_100, False),
        ("new", 0, 10_000, True),
    ],
)
def test_only_some_refusals_are_billed(category, output, cost, is_estimate):
    refused = claude(
        PLAIN | {"output_tokens": output}, stop_reason="refusal", stop_details={"category": category}
    )
    assert charged(f"anthropic/{FABLE}", refused) == (cost, is_estimate)
    runs = [run("message", 1000, output, FABLE), run("fallback_message", 1000, 100, OPUS)]
    answered = claude(PLAIN | {"iterations": runs}, handover(category), model=OPUS)
    assert charged(f"anthropic/{FABLE}", answered) == (cost + 7500, is_estimate)


def test_a_long_prompt_is_judged_for_each_iteration():
    target, short = "anthropic/claude-sonnet-4-5", [run("message", 150_000, 0)] * 2
    assert charged(target, claude(PLAIN | {"iterations": short})) == (300_000 * 3, False)
    assert charged(target, claude({"input_tokens": 200_000, "output_tokens": 1})) == (200_000 * 3 + 15, False)
    longer = {"input_tokens": 200_000, "cache_read_input_tokens": 10, "output_tokens": 2}
    assert charged(target, claude(longer)) == (200_000 * 6 + 6 + 45, False)


@pytest.mark.parametrize(("prompt", "rate"), [(200_000, 3), (200_001, 6)])
def test_a_quote_for_a_long_prompt_has_its_rates(prompt, rate):
    assert prices_with().quote("anthropic", "claude-sonnet-4-5", prompt, 0) == pytest.approx(
        prompt * rate / 1e6
    )


def test_a_fee_for_each_request_is_quoted_and_discounted():
    whole = prices_with().quote("perplexity", "sonar", 0, 0)
    assert (
        whole
        and prices_with({"perplexity/*": {"factor": 0.5}}).quote("perplexity", "sonar", 0, 0) == whole / 2
    )


def test_a_factor_above_1_takes_the_place_of_a_regions_premium():
    reply = claude(PLAIN | {"inference_geo": "us"})
    assert charged(f"anthropic/{SONNET}", reply, {"anthropic/*": {"factor": 2}}) == (9000, False)


def test_vertexs_premium_is_not_on_searches():
    reply = gemini(GOOGLE, groundingMetadata={"webSearchQueries": ["a"]})
    assert charged("europe/gemini-3.5-flash", reply) == (2640 + 14_000, False)


def test_a_figure_from_before_a_cut_is_only_a_floor():
    cut = sse({"choices": [{"delta": {"content": "a"}}], "usage": CHAT | {"cost": 1e-6}})
    assert charged("openrouter/openai/gpt-4o", cut) == (3500, True)


def test_a_region_costs_more_for_tokens_and_not_for_searches():
    usage = PLAIN | {"inference_geo": "us", "server_tool_use": {"web_search_requests": 1}}
    assert charged(f"anthropic/{SONNET}", claude(usage)) == (4950 + 10_000, False)


@pytest.mark.parametrize(
    ("model", "reply", "premium"),
    [
        ("gemini-3.5-flash", gemini(GOOGLE), 1.1),
        ("gemini-2.5-flash-lite", gemini(GOOGLE), 1),
        (SONNET, claude(PLAIN), 1.1),
        ("claude-opus-4-1", claude(PLAIN), 1),
    ],
)
def test_vertex_has_a_premium_in_its_regions(model, reply, premium):
    usual = charged(f"vertex/{model}", reply)[0]
    assert charged(f"europe/{model}", reply)[0] == pytest.approx(usual * premium)
    assert charged(f"europe/{model}", reply, {"europe/*": {"factor": 1.1}})[0] == pytest.approx(usual * 1.1)


def test_openais_searches_are_counted_where_it_does_not_report_them():
    opened = SEARCH | {"id": "o", "action": {"type": "open_page"}}
    assert charged("openai-responses/gpt-5", responses(PLAIN, SEARCH, opened)) == (2250 + 10_000, False)
    files = {"type": "file_search_call", "id": "f"}
    assert charged("openai-responses/gpt-5", responses(PLAIN, files)) == (2250 + 2500, False)


@pytest.mark.parametrize("kind", ["code_interpreter_call", "image_generation_call"])
def test_a_hosted_tool_without_a_price_leaves_an_estimate(kind):
    assert charged("openai-responses/gpt-5", responses(PLAIN, {"type": kind, "id": "t"})) == (2250, True)


def test_an_image_tool_has_the_price_of_its_own_model():
    counts = {"input_tokens": 30, "input_tokens_details": {"image_tokens": 10}, "output_tokens": 1000}
    tools = [{"type": "image_generation", "model": "gpt-image-1"}]
    reply = responses(PLAIN, tools=tools, tool_usage={"image_gen": counts})
    assert charged("openai-responses/gpt-5", reply) == (2250 + 20 * 5 + 10 * 10 + 1000 * 40, False)


def test_gemini_bills_searches_by_its_generation():
    def searched(model):
        grounding = {"webSearchQueries": ["a", "b", "", "a"]}
        return gemini(GOOGLE | {"toolUsePromptTokenCount": 5000}, model, groundingMetadata=grounding)

    assert charged("gemini/x", searched("gemini-3.5-flash")) == (2400 + 2 * 14_000, False)
    assert charged("gemini/x", searched("gemini-2.5-flash-lite")) == (140 + 500 + 35_000, False)


@pytest.mark.parametrize("tier", [{"serviceTier": "flex"}, {"trafficType": "ON_DEMAND_FLEX"}])
def test_both_of_googles_names_for_a_tier(tier):
    assert charged("vertex/gemini-4-neon", gemini(GOOGLE | tier)) == (1500 + 750, False)


def test_an_image_in_an_answer_has_its_own_price():
    usage = GOOGLE | {"candidatesTokensDetails": [{"modality": "IMAGE", "tokenCount": 90}]}
    assert charged("gemini/gemini-2.5-flash-image", gemini(usage)) == (300 + 10 * 2.5 + 90 * 30, False)


def test_cached_audio_has_its_own_price():
    usage = GOOGLE | {
        "promptTokensDetails": [{"modality": "AUDIO", "tokenCount": 800}],
        "cachedContentTokenCount": 500,
    }
    details = {"cacheTokensDetails": [{"modality": "AUDIO", "tokenCount": 400}]}
    cost = 100 * 0.1 + 100 * 0.01 + 400 * 0.3 + 400 * 0.03 + 100 * 0.4
    assert charged("gemini/gemini-2.5-flash-lite", gemini(usage | details)) == (cost, False)
    assert charged("gemini/gemini-2.5-flash-lite", gemini(usage))[1]


def test_a_cut_answer_is_charged_at_its_tier_and_for_its_searches():
    cut = sse({"id": "c", "service_tier": "priority", "choices": [{"delta": {"content": "four"}}]})
    assert charged("openai/gpt-5", cut) == (100 * 2.5 + 20, True)
    search = anthropic_block(0, {"type": "server_tool_use", "id": "s", "name": "web_search"})
    opening = typed("message_start", message={"usage": PLAIN})
    assert charged(f"anthropic/{SONNET}", opening + search) == (4500 + 10_000, True)


@pytest.mark.parametrize(
    ("target", "reply", "cost"),
    [
        ("openai-responses/gpt-5", responses(PLAIN, ending="failed"), 2250),
        ("openai/gpt-5", sse({"choices": [{"delta": {}, "error": {"message": "no"}}], "usage": CHAT}), 2250),
        ("cohere/command-r7b", cohere({"billed_units": PLAIN}, "ERROR"), 37.5 + 15),
    ],
)
def test_a_failure_that_reports_usage_is_charged_for_it(target, reply, cost):
    assert attempt_with(target, reply).error
    assert charged(target, reply)[0] == cost


@pytest.mark.parametrize(
    "extra",
    [
        {"cost": 3e-6, "is_byok": False, "cost_details": {"upstream_inference_cost": 3e-6}},
        {"cost": 1e-6, "is_byok": True, "cost_details": {"upstream_inference_cost": 2e-6}},
        {"cost": {"request_cost": 1e-6, "total_cost": 3e-6}},
        {"cost_in_usd_ticks": 30_000, "num_sources_used": 4},
        {"estimated_cost": 3e-6},
    ],
)
def test_each_vendors_way_to_report_a_cost(extra):
    assert charged("local/m", chat(CHAT | extra)) == (3, False)


@pytest.mark.parametrize("cost", [None, -1, float("nan"), 1e300, "0", {"total_cost": None}])
def test_an_unknown_cost_is_left_out(cost):
    assert charged("local/gpt-4o", chat(CHAT | {"cost": cost})) == (None, False)


def test_the_operator_comes_before_the_vendor_and_the_vendor_before_the_table():
    target, reported = "openrouter/openai/gpt-4o", chat(CHAT | {"cost": 5e-6})
    assert charged(target, reported, {"OpenRouter/openai/*": {"input": 7, "output": 0}}) == (7000, False)
    assert charged(target, reported, {"openrouter/*": {"factor": 2}}) == (10, False)
    assert charged(target, reported) == (5, False)
    assert charged(target, chat(CHAT)) == (3500, False)


CACHED = PLAIN | {
    "cache_read_input_tokens": 10_000,
    "cache_creation_input_tokens": 300,
    "cache_creation": {"ephemeral_1h_input_tokens": 200},
    "server_tool_use": {"web_search_requests": 1},
}
PROMPT, ANSWER, FEE = 1000 * 3 + 10_000 * 0.3 + 100 * 3.75 + 200 * 6, 1500, 10_000


@pytest.mark.parametrize(
    ("entry", "cost"),
    [
        ({"factor": 0.5}, (PROMPT + ANSWER + FEE) / 2),
        ({"input": 1.5}, PROMPT / 2 + ANSWER + FEE),
        ({"input": 1.5, "output": 5}, PROMPT / 2 + 500 + FEE),
        ({"cache_read": 0.1}, PROMPT - 2000 + ANSWER + FEE),
        ({"output": 5, "factor": 0.5}, (PROMPT + FEE) / 2 + 500),
        ({"per_request": 1}, PROMPT + ANSWER + FEE),
    ],
)
def test_what_an_operator_does_not_give_follows_the_table(entry, cost):
    assert charged(f"anthropic/{SONNET}", claude(CACHED), {f"anthropic/{SONNET}": entry}) == (cost, False)


def test_an_operators_rates_keep_the_proportion_of_a_tier():
    entry = {"openai/gpt-5": {"input": 1, "output": 2}}
    assert charged("openai/gpt-5", chat(CHAT, service_tier="priority"), entry) == (2400, False)


def test_an_operators_rates_for_one_model_are_not_those_of_its_advisor():
    runs = [run("message", 1000, 100, SONNET), run("advisor_message", 1000, 100, OPUS)]
    entry = {f"anthropic/{SONNET}": {"input": 1, "output": 1}}
    assert charged(f"anthropic/{SONNET}", claude(PLAIN | {"iterations": runs}), entry) == (1100 + 7500, False)


def test_a_model_that_only_the_operator_knows():
    entry = {"anthropic/own": {"input": 2, "output": 10, "cache_read": 0.5}}
    assert charged("anthropic/own", claude(PLAIN | {"cache_read_input_tokens": 100}), entry) == (3050, False)
    assert charged("anthropic/own", claude(CACHED), entry) == (1300 * 2 + 5000 + 1000, True)
    assert charged("anthropic/own", claude(PLAIN), {"anthropic/own": {"input": 2}}) == (2000, True)
    assert charged("anthropic/own", claude(PLAIN), {"anthropic/own": {"factor": 2}}) == (None, False)


NAMES = [
    *(
        "input_tokens",
        "output_tokens",
        "iterations",
        "server_tool_use",
        "cache_creation",
        "inference_geo",
        "type",
    ),
    *(
        "prompt_tokens",
        "prompt_tokens_details",
        "audio_tokens",
        "cached_tokens",
        "cost",
        "model",
        "billed_units",
    ),
    *("promptTokenCount", "cacheTokensDetails", "trafficType", "inputTokens", "cacheDetails", "image_gen"),
]
ODD = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-(10**30), 10**30)
    | st.floats(allow_nan=False)
    | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(NAMES), inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(st.sampled_from(NAMES), ODD, max_size=4))
def test_no_usage_is_so_odd_that_it_breaks_the_bill(odd):
    for target, reply in {
        "openai/gpt-5": chat(CHAT | odd),
        "openai-responses/gpt-5": responses(PLAIN | odd, tool_usage=odd),
        f"anthropic/{SONNET}": claude(PLAIN | odd),
        "gemini/gemini-3.5-flash": gemini(GOOGLE | odd),
        "bedrock/us.amazon.nova-pro-v1:0": converse(usage=odd, serviceTier=odd, trace=odd),
        "cohere/command-r7b": cohere(odd),
    }.items():
        charge = charge_of([attempt_with(target, reply)], 100, prices_with())
        assert 0 <= (charge.dollars or 0) < 10**7 and 0 <= charge.tokens < 10**10
