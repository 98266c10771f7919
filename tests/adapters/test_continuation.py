"""The request that writes on from a broken answer, in each vendor's form of prefill."""

import pytest
from pydantic import ValidationError

from app.settings.upstream import UpstreamSettings
from tests.support.offline import BASE_URL, adapter_for
from tests.support.outgoing import APIS, go_on, send
from tests.support.samples import HI, WEATHER, call, result

CLAUDE = "claude-sonnet-4-5"
VLLM = {"continue_final_message": True, "add_generation_prompt": False}
SAID = {"role": "assistant", "content": "One t"}


def own(text, **marks):
    return [*HI, {"role": "assistant", "content": text, **marks}]


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("vendor", "model", "last", "in_body", "echo"),
    [
        ("anthropic", CLAUDE, {"content": [{"type": "text", "text": "One t"}]}, {}, "never"),
        ("vertex", CLAUDE, {"content": [{"type": "text", "text": "One t"}]}, {}, "never"),
        ("bedrock", f"us.anthropic.{CLAUDE}", {"content": [{"text": "One t"}]}, {}, "never"),
        ("deepseek", "deepseek-chat", {"prefix": True, "reasoning_content": ""}, {}, "never"),
        ("mistral", "m", {"prefix": True}, {}, "always"),
        ("moonshot", "m", {"partial": True, "reasoning_content": ""}, {}, "never"),
        ("qwen", "m", {"partial": True}, {}, "never"),
        ("dashscope", "m", {"partial": True}, {}, "never"),
        ("vllm", "m", {}, VLLM, "never"),
        ("sglang", "m", {}, VLLM, "never"),
        ("llama.cpp", "m", {}, {}, "maybe"),
    ],
)
def test_the_text_so_far_is_all_that_is_added(api, vendor, model, last, in_body, echo):
    sent, first = go_on(vendor, model, "One t", api=api), send(vendor, model, api).body
    assert (sent.prefill, sent.echo) == ("One t", echo)
    assert sent.body.get("input", sent.body)["messages"].pop() == SAID | last
    assert sent.body == first | in_body


@pytest.mark.parametrize("address", ["", "/v1", "/beta"])
def test_deepseek_continues_at_its_beta_address(address):
    assert go_on(adapter_for("deepseek", BASE_URL + address), "m", "a").path == "/beta/chat/completions"
    assert send("deepseek", "m").path == "/chat/completions"


def test_the_token_limit_is_lowered_until_it_is_spent():
    assert go_on("vllm", "m", "a", 30, max_tokens=100).body["max_tokens"] == 70
    assert go_on("anthropic", CLAUDE, "a", 30, "responses", max_output_tokens=100).body["max_tokens"] == 70
    assert "max_tokens" not in go_on("vllm", "m", "a", 30, max_tokens=-1).body
    assert go_on("vllm", "m", "a", 100, max_tokens=100) is None


@pytest.mark.parametrize(
    ("vendor", "model", "fields", "text"),
    [
        ("anthropic", CLAUDE, {"messages": own("1,")}, " 2"),
        ("anthropic", CLAUDE, {"messages": own("1, ")}, " 2"),  # Claude got it without the space.
        ("dashscope", "m", {"messages": own("1,")}, " 2"),
        ("vllm", "m", {"messages": own("1,"), **VLLM}, " 2"),
        ("moonshot", "m", {"messages": own("1,", partial=True)}, " 2"),
        ("mistral", "m", {"messages": own("1,", prefix=True)}, "1, 2"),  # Its reply began with the prefix.
    ],
)
def test_the_text_is_added_to_the_clients_own_prefill(vendor, model, fields, text):
    sent = go_on(vendor, model, text, **fields)
    _, last = sent.body.get("input", sent.body)["messages"]
    assert sent.prefill == "1, 2" and last["content"] in ("1, 2", [{"type": "text", "text": "1, 2"}])


def test_a_last_turn_that_was_no_prefill_stays_a_turn_of_its_own():
    sent = go_on("vllm", "m", "More", messages=own("Done."))
    assert sent.prefill == "More" and sent.body["messages"][-1]["content"] == "More"


@pytest.mark.parametrize(
    ("upstream", "model", "fields"),
    [
        *((vendor, "m", {}) for vendor in ("openai", "openai-compatible", "openai-responses", "gemini")),
        *((vendor, "m", {}) for vendor in ("vertex", "bedrock", "cohere", "ollama")),
        (adapter_for("anthropic", prefill="none"), CLAUDE, {}),
        (adapter_for("openai", prefill="vllm"), "m", {"api": "responses"}),
        ("anthropic", "claude-sonnet-4-6", {}),
        ("anthropic", "claude-opus-7", {}),
        ("bedrock", "us.anthropic.claude-opus-4-8", {}),
        ("anthropic", CLAUDE, {"reasoning_effort": "low"}),
        ("anthropic", CLAUDE, {"thinking": {"type": "enabled", "budget_tokens": 2000}}),
        ("anthropic", CLAUDE, {"vendor_params": {"thinking": {"type": "enabled"}}}),
        ("anthropic", CLAUDE, {"tools": [WEATHER], "tool_choice": "required"}),
        ("anthropic", CLAUDE, {"response_format": {"type": "json_object"}}),
        ("deepseek", "m", {"tools": [WEATHER]}),
        ("deepseek", "m", {"messages": [*HI, {"role": "assistant", "tool_calls": [call("c")]}, result("c")]}),
        ("mistral", "m", {"messages": own("a longer prefix", prefix=True)}),
        ("vllm", "m", {"echo": True}),
    ],
)
def test_what_cannot_be_continued(upstream, model, fields):
    assert go_on(upstream, model, "a", **fields) is None


def test_a_form_that_the_protocol_lacks_is_a_settings_error():
    with pytest.raises(ValidationError, match='`prefill` is "anthropic" or "none"'):
        UpstreamSettings(vendor="anthropic", api_key="k", prefill="vllm")


@pytest.mark.parametrize(
    ("vendor", "model", "section", "key"),
    [
        ("vllm", "m", None, "max_tokens"),
        ("llama.cpp", "m", None, "n_predict"),
        ("dashscope", "qwen-plus", "parameters", "max_tokens"),
        ("bedrock", "anthropic.claude-haiku-4-5", "inferenceConfig", "maxTokens"),
    ],
)
def test_a_limit_in_vendor_params_is_lowered_too(vendor, model, section, key):
    own = {section: {key: 50}} if section else {key: 50}
    body = go_on(vendor, model, "Once", tokens_used=20, vendor_params=own).body
    assert body.get(section, body)[key] == 30
    assert go_on(vendor, model, "Once", tokens_used=50, vendor_params=own) is None
