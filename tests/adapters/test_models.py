"""The table of models, seen in the bytes that go upstream."""

import pytest

from adapters.errors import RequestError
from tests.support.offline import adapter_for
from tests.support.outgoing import send
from tests.support.samples import WEATHER

OWN = "additionalModelRequestFields"


def found(value, *names):
    """The values under any of these names, at any depth."""
    if not isinstance(value, dict):
        return []
    return [
        each for name, inner in value.items() for each in ([inner] if name in names else found(inner, *names))
    ]


@pytest.mark.parametrize(
    ("vendor", "model", "effort", "takes_it"),
    [
        ("openai", "gpt-5.4", None, True),
        ("openai", "gpt-5.4", "low", False),
        ("openai", "gpt-5.5", None, False),
        ("openai", "gpt-5.6-sol", None, False),
        ("openai", "gpt-5.6-sol", "none", True),
        ("openai-responses", "gpt-5.6", None, False),
        ("openai", "gpt-6-astra", "none", False),
        ("openai", "gpt-5.2-chat-latest", None, False),
        ("bedrock", "us.openai.gpt-5.6-sol", "none", False),
        ("bedrock", "global.xai.grok-4.6", None, False),
        ("bedrock", "openai.gpt-oss-120b-1:0", None, True),
        ("xai", "grok-4.6", None, True),
    ],
)
def test_sampling_goes_only_where_the_model_takes_it(vendor, model, effort, takes_it):
    sent = send(vendor, model, temperature=0.2, top_p=0.9, reasoning_effort=effort)
    assert found(sent.body, "temperature", "top_p", "topP") == ([0.2, 0.9] if takes_it else [])
    assert sent.dropped == ([] if takes_it else ["temperature", "top_p"])


@pytest.mark.parametrize("api", ["chat", "responses"])
@pytest.mark.parametrize(
    ("vendor", "model", "asked", "level"),
    [
        ("openai", "gpt-5", "minimal", "minimal"),
        ("openai", "gpt-5", "none", "minimal"),
        ("openai", "gpt-5.1", "minimal", "low"),
        ("openai", "gpt-5.1", "xhigh", "high"),
        ("openai", "gpt-5.5", "max", "xhigh"),
        ("openai", "gpt-5.6", "minimal", "low"),
        ("openai", "gpt-5.6", "none", "none"),
        ("openai", "gpt-6-astra", "none", "low"),
        ("openai", "gpt-6.2-sol", "minimal", "low"),
        ("openai", "gpt-6-luna", "none", "none"),
        ("openai", "gpt-7", "none", "low"),
        ("openai", "gpt-5-pro", "low", "high"),
        ("mistral", "mistral-medium-latest", "low", "high"),
        ("mistral", "mistral-small-2603", "none", "none"),
        ("mistral", "mistral-large-latest", "none", "low"),
        ("mistral", "zai-glm-5-3", "medium", "high"),
        ("mistral", "codestral-latest", "high", None),
        ("zhipu", "glm-5.3", "none", "low"),
        ("zhipu", "glm-5.3", "xhigh", "max"),
        ("xai", "grok-3-mini", "medium", "high"),
        ("xai", "grok-4.3", "none", "none"),
        ("xai", "grok-4.6", "none", "low"),
        ("xai", "grok-4.20-reasoning", "high", None),
        ("gemini", "gemma-4-31b-it", "low", "high"),
        ("gemini", "gemma-4-31b-it", "none", "minimal"),
        ("gemini", "gemini-3-pro-preview", "medium", "high"),
        ("gemini", "gemini-4-neon", "max", "xhigh"),
        ("bedrock", "us.openai.gpt-6-astra", "none", "low"),
        ("bedrock", "us.xai.grok-4.6", "max", "xhigh"),
        ("anthropic", "claude-sonnet-5-6", "none", "low"),
        ("anthropic", "claude-fable-5", "none", "low"),
    ],
)
def test_an_effort_becomes_a_level_that_the_model_has(api, vendor, model, asked, level):
    fields = {"reasoning_effort": asked} if api == "chat" else {"reasoning": {"effort": asked}}
    sent = send(vendor, model, api, **fields)
    levels = [each.lower() for each in found(sent.body, "reasoning_effort", "effort", "thinkingLevel")]
    assert levels == ([level] if level else [])
    name = "reasoning_effort" if api == "chat" else "reasoning.effort"
    assert sent.adjusted == ([] if level in (asked, None) else [name])
    assert sent.dropped == ([] if level else [name])
    assert "disabled" not in found(sent.body, "type")


LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens", "maxTokens")


@pytest.mark.parametrize(
    ("vendor", "model", "most"),
    [
        ("openai", "gpt-4o-mini", 16_384),
        ("openai", "gpt-4.1", 32_768),
        ("openai-responses", "gpt-5.6", 128_000),
        ("anthropic", "claude-haiku-4-5", 64_000),
        ("anthropic", "claude-sonnet-4-20250514", 64_000),
        ("vertex", "claude-opus-4-1@20250805", 32_000),
        ("bedrock", "us.anthropic.claude-opus-4-8", 128_000),
        ("bedrock", "us.amazon.nova-pro-v1:0", 10_000),
        ("gemini", "gemini-2.5-flash", 65_536),
        ("cohere", "command-a-03-2025", 8000),
    ],
)
def test_a_token_limit_is_lowered_to_the_models_and_no_further(vendor, model, most):
    high, exact = (send(vendor, model, max_tokens=limit) for limit in (most + 1, most))
    assert found(high.body, *LIMITS) == found(exact.body, *LIMITS) == [most]
    assert (high.adjusted, exact.adjusted) == (["max_tokens"], [])
    assert found(send(vendor, model, "responses", max_output_tokens=10**6).body, *LIMITS) == [most]


@pytest.mark.parametrize(
    ("vendor", "model"), [("anthropic", "claude-opus-7"), ("openai", "gpt-7"), ("vllm", "m")]
)
def test_the_limit_of_a_model_that_is_not_known_is_left_to_its_vendor(vendor, model):
    assert found(send(vendor, model, max_tokens=10**6).body, *LIMITS) == [10**6]


def test_settings_override_the_table_and_the_vendors_rows():
    upstream = adapter_for("mistral", models={"Mistral-Medium-*": {"efforts": ["low"], "output_limit": 50}})
    body = send(upstream, "mistral-medium-latest", reasoning_effort="high", max_tokens=99).body
    assert (body["reasoning_effort"], body["max_tokens"]) == ("low", 50)


@pytest.mark.parametrize("model", ["claude-opus-5-6", "claude-sonnet-5-6", "claude-mythos-5-2"])
def test_the_newest_claudes_bind_their_thinking_and_cannot_be_forced(model):
    assert send("anthropic", model).body["thinking"]["block_binding"]
    with pytest.raises(RequestError, match="forces a call"):
        send("anthropic", model, tools=[WEATHER], tool_choice="required")


# Anthropic's `thinking`, from a chat client

BUDGET = {"type": "enabled", "budget_tokens": 5000}
ADAPTIVE = {"type": "adaptive", "display": "summarized"}


@pytest.mark.parametrize(
    ("vendor", "model", "expected"),
    [
        ("anthropic", "claude-sonnet-4-5", {"thinking": BUDGET}),
        ("anthropic", "claude-sonnet-4-6", {"thinking": BUDGET}),
        ("anthropic", "claude-opus-4-8", {"thinking": ADAPTIVE, "output_config": {"effort": "medium"}}),
        ("vertex", "claude-haiku-4-5", {"thinking": BUDGET}),
        ("bedrock", "us.anthropic.claude-haiku-4-5", {OWN: {"thinking": BUDGET}}),
        ("bedrock", "openai.gpt-oss-20b-1:0", {OWN: {"reasoning_effort": "medium"}}),
        ("gemini", "gemini-2.5-pro", {"thinkingConfig": {"includeThoughts": True, "thinkingBudget": 5000}}),
        ("gemini", "gemini-3.5-flash", {"thinkingLevel": "MEDIUM"}),
        ("openai", "gpt-5", {"reasoning_effort": "medium", "thinking": None}),
        ("openai-responses", "gpt-5", {"effort": "medium", "thinking": None}),
        ("qwen", "qwen-plus", {"enable_thinking": True, "thinking_budget": 5000, "thinking": None}),
        ("dashscope", "qwen-plus", {"enable_thinking": True, "thinking_budget": 5000}),
        ("cohere", "command-a-reasoning", {"token_budget": 5000}),
        ("ollama", "qwen3", {"think": "medium"}),
        ("deepseek", "deepseek-flash", {"thinking": BUDGET}),
        ("openai-compatible", "m", {"thinking": BUDGET}),
    ],
)
def test_a_thinking_budget_takes_each_vendors_form(vendor, model, expected):
    sent = send(vendor, model, thinking=BUDGET, max_tokens=6000)
    assert {name: next(iter(found(sent.body, name)), None) for name in expected} == expected
    assert sent.dropped == []
    assert sent.adjusted == (["thinking"] if model == "claude-opus-4-8" else [])


def test_adaptive_thinking_leaves_the_effort_to_claude_unless_one_is_given():
    asked = {"type": "adaptive", "display": "omitted"}
    body = send("anthropic", "claude-opus-4-8", thinking=asked).body
    assert body["thinking"] == asked and "output_config" not in body
    body = send("anthropic", "claude-opus-4-8", thinking=asked, reasoning_effort="max").body
    assert body["output_config"] == {"effort": "max"}


def test_of_a_budget_and_an_effort_a_model_gets_the_one_in_its_form():
    both = {"thinking": BUDGET, "reasoning_effort": "high"}
    assert found(send("gemini", "gemini-2.5-pro", **both).body, "thinkingBudget") == [5000]
    assert found(send("gemini", "gemini-3.5-flash", **both).body, "thinkingLevel") == ["HIGH"]
    assert send("groq", "m", **both).body["reasoning_effort"] == "high"


def test_disabled_thinking_counts_over_an_effort():
    body = send("gemini", "gemini-2.5-flash", thinking={"type": "disabled"}, reasoning_effort="high").body
    assert found(body, "thinkingConfig") == [{"thinkingBudget": 0}]


def test_a_budget_that_leaves_no_room_is_lowered_and_named():
    sent = send("anthropic", "claude-sonnet-4-5", thinking=BUDGET, max_tokens=4000)
    assert (sent.body["thinking"]["budget_tokens"], sent.adjusted) == (3000, ["thinking"])


@pytest.mark.parametrize(
    ("vendor", "model", "thinking"),
    [
        ("openai", "gpt-4o", BUDGET),
        ("anthropic", "claude-3-5-haiku", BUDGET),
        ("anthropic", "claude-sonnet-4-5", "yes"),
        ("gemini", "gemini-2.5-pro", {"type": []}),
    ],
)
def test_thinking_that_cannot_be_honoured_is_dropped_under_its_own_name(vendor, model, thinking):
    sent = send(vendor, model, thinking=thinking)
    assert (found(sent.body, "thinking", "reasoning_effort", "thinkingConfig"), sent.dropped) == (
        [],
        ["thinking"],
    )
