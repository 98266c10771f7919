"""What holds for a request's fields on every protocol."""

import pytest

from adapters.errors import RequestError
from tests.support.offline import adapter_for, build
from tests.support.outgoing import APIS, accepted, send
from tests.support.samples import HI, WEATHER, call, result

MARK = {"cache_control": {"type": "ephemeral"}}
WITHOUT_CACHE_MARKS = ["openai-responses", "gemini", "cohere", "ollama"]


@pytest.mark.parametrize(
    ("vendor", "name"),
    [
        *((vendor, "messages") for vendor in ("openai-compatible", "anthropic", "bedrock", "cohere")),
        ("ollama", "Messages"),
        ("gemini", "contents"),
        ("dashscope", "input"),
        ("openai-responses", "input"),
    ],
)
def test_vendor_params_cannot_replace_the_conversation(vendor, name):
    with pytest.raises(RequestError, match=f"may not set `{name}`"):
        build(vendor, vendor_params={name: []})


def test_a_name_that_is_the_conversation_only_elsewhere_is_merged():
    assert build("openai-compatible", vendor_params={"input": "a"}).body["input"] == "a"


@pytest.mark.parametrize("vendor", [*WITHOUT_CACHE_MARKS, "anthropic", "bedrock", "dashscope"])
def test_a_speakers_name_is_dropped_by_name_but_not_that_of_a_result(vendor):
    assert build(vendor, messages=[HI[0] | {"name": "Ann"}] * 2).dropped == ["messages.name"]
    loop = [*HI, {"role": "assistant", "tool_calls": [call("a")]}, result("a") | {"name": "get_weather"}]
    assert build(vendor, messages=loop).dropped == []


@pytest.mark.parametrize("vendor", WITHOUT_CACHE_MARKS)
@pytest.mark.parametrize(
    "message",
    [
        HI[0] | MARK,
        {"role": "user", "content": [{"type": "text", "text": "Hi", **MARK}]},
        {"role": "assistant", "tool_calls": [call("a") | MARK]},
    ],
)
def test_a_cache_mark_that_has_no_place_is_dropped_by_name(vendor, message):
    assert build(vendor, messages=[*HI, message]).dropped == ["messages.cache_control"]


@pytest.mark.parametrize("vendor", ["openai-compatible", "openai-responses"])
@pytest.mark.parametrize(
    ("name", "value"),
    [("tools", [WEATHER]), ("tool_choice", "none"), ("response_format", {"type": "json_object"})],
)
def test_drop_params_refuses_what_changes_the_answer(vendor, name, value):
    adapter = adapter_for(vendor, drop_params=[name])
    assert build(adapter).dropped == []
    with pytest.raises(RequestError, match=f"does not support `{name}`"):
        build(adapter, **{name: value})


@pytest.mark.parametrize("vendor", ["anthropic", "gemini", "ollama", "dashscope", "openai-responses"])
def test_an_unknown_effort_is_refused_where_it_would_be_translated(vendor):
    with pytest.raises(RequestError, match="must be one of: none, minimal"):
        build(vendor, reasoning_effort="hihg")
    assert build(vendor, reasoning_effort="auto").body == build(vendor, reasoning_effort="medium").body


def test_an_unknown_effort_may_be_a_compatible_vendors_own_word():
    assert build("openai-compatible", reasoning_effort="turbo").body["reasoning_effort"] == "turbo"


@pytest.mark.parametrize("vendor", ["anthropic", "gemini", "bedrock", "cohere", "ollama", "dashscope"])
def test_values_that_ask_for_nothing_change_nothing_but_a_limit_of_zero_is_a_limit(vendor):
    assert build(vendor, functions=[], function_call="none", max_tokens=-1) == build(vendor)
    assert build(vendor, max_tokens=0) != build(vendor)


def test_the_other_routes_format_is_not_dropped():
    with pytest.raises(RequestError, match="`text`"):
        build("anthropic", text={"format": {"type": "json_object"}})


def test_a_refusal_names_the_field_as_the_client_did():
    wanted = {"format": {"type": "json_object"}}
    with pytest.raises(RequestError, match=r"`text\.format` together with") as refusal:
        send("cohere", "m", "responses", text=wanted, tools=[{"type": "function", "name": "f"}])
    assert (refusal.value.param, refusal.value.code) == ("text.format", "unsupported_parameter")


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(("name", "value"), [("temperature", "hot"), ("stop", 7), ("n", 0)])
def test_a_common_parameter_of_the_wrong_type_is_refused_on_every_api(api, name, value):
    with pytest.raises(RequestError, match=f"Invalid `{name}`"):
        accepted("m", api, **{name: value})
