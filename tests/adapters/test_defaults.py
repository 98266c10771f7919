"""An alias's defaults reach the vendor from every client API, also where the body is passed on as it came."""

import pytest

from adapters.translation.defaults import with_defaults
from app.apis.chat import ChatApi
from app.apis.gemini.reader import read_request as read_gemini
from app.apis.messages import MessagesApi
from app.apis.responses import ResponsesApi
from tests.support.offline import adapter_for, sent_by
from tests.support.samples import HI

WARM = {"temperature": 0.25, "max_tokens": 9000}
DEEP = {"reasoning_effort": "low"}


def sent(api, vendor, model, defaults, **fields):
    body = {"input": "Hi"} if api is ResponsesApi else {"messages": HI}
    request, _ = api().accept({"model": model, **body, **fields}, {}, "id")
    return sent_by(adapter_for(vendor), with_defaults(request, defaults)).body


def test_a_requests_own_field_wins_under_any_name():
    body = sent(ChatApi, "vllm", "m", WARM | {"top_k": 5}, temperature=0, max_completion_tokens=7)
    assert (body["temperature"], body["max_tokens"], body["top_k"]) == (0, 7, 5)


def test_vendor_params_are_merged_under_the_requests():
    defaults = {"vendor_params": {"template": {"think": False, "mode": "a"}}}
    body = sent(ChatApi, "vllm", "m", defaults, vendor_params={"template": {"mode": "b"}})
    assert body["template"] == {"think": False, "mode": "b"}


def test_claude_gets_an_effort_in_the_form_that_its_model_takes():
    body = sent(MessagesApi, "anthropic", "claude-sonnet-4-5", DEEP | WARM, max_tokens=8000, container="c")
    assert body["thinking"]["type"] == "enabled" and 1024 <= body["thinking"]["budget_tokens"] < 8000
    assert (body["max_tokens"], body["container"], body.get("temperature")) == (8000, "c", None)
    output = {"format": {"type": "json_schema", "schema": {"type": "object"}}}
    body = sent(MessagesApi, "anthropic", "claude-opus-4-8", DEEP, max_tokens=8000, output_config=output)
    assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", output | {"effort": "low"})


@pytest.mark.parametrize(
    "own",
    [
        {"thinking": {"type": "disabled"}},
        {"max_tokens": 100},
        {"messages": [*HI, {"role": "assistant", "content": "Well"}]},
        {"tools": [{"name": "f", "input_schema": {"type": "object"}}], "tool_choice": {"type": "any"}},
    ],
)
def test_claude_does_not_think_where_the_request_rules_that_out(own):
    body = sent(MessagesApi, "anthropic", "claude-sonnet-4-5", DEEP, **{"max_tokens": 8000} | own)
    assert body.get("thinking") == own.get("thinking")


def test_responses_get_them_beside_their_own():
    body = sent(ResponsesApi, "openai-responses", "gpt-5", DEEP | WARM, reasoning={"summary": "detailed"})
    assert (body["reasoning"], body["max_output_tokens"]) == ({"summary": "detailed", "effort": "low"}, 9000)


@pytest.mark.parametrize("name", ["generationConfig", "generation_config"])
def test_gemini_gets_them_in_the_config_that_the_request_has(name):
    request, _ = read_gemini(
        {"contents": [{"parts": [{"text": "Hi"}]}], name: {"topK": 3}}, "gemini-2.5-flash"
    )
    body = sent_by(adapter_for("gemini"), with_defaults(request, WARM)).body
    assert [value for key, value in body.items() if key.startswith("generation")] == [
        {"topK": 3, "temperature": 0.25, "maxOutputTokens": 9000}
    ]
