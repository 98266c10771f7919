"""What goes upstream for a request to /v1/messages."""

import json
from base64 import b64decode

import pytest

from adapters.errors import RequestError
from adapters.json_values import decode
from adapters.mending import apply_mends, find_mend
from adapters.replies.vendor_errors import vendor_error
from app.estimates import tokens_in_prompt
from tests.doctor.streams import call_piece, every_protocol
from tests.support.messages import (
    CACHED,
    ON_BEDROCK,
    SEARCH,
    WEATHER,
    accept,
    message_for,
    result,
    sent_for,
    text,
    turn,
    use,
)
from tests.support.offline import adapter_for
from tests.support.samples import CITY, DONE, HI, PNG, chunk

CLAUDE = "claude-sonnet-4-6"
NOVEL = {"novel": {"levels": [1, None]}}
SIGNED = {"type": "thinking", "thinking": "Claude's thought.", "signature": "c2lnbmVk"}
IMAGE = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PNG}}
BETAS = {"anthropic-beta": "novel-2027-01-01, advanced-tool-use-2025-11-20"}
FOR_CLAUDE = {
    "max_tokens": 999_999,
    "system": [text("x-anthropic-billing-header: cc=1;"), text("Be brief.", **CACHED, **NOVEL)],
    "messages": [
        turn(
            "user", {"type": "novel_block"}, {"type": "document", "source": {"type": "file", "file_id": "f"}}
        ),
        turn("assistant", SIGNED, use(**NOVEL), **NOVEL),
        turn("user", result(content=[{"type": "tool_reference", "tool_name": "x"}])),
        turn("novel_role", text("")),
    ],
    "tools": [WEATHER | {"defer_loading": True}, SEARCH],
    "tool_choice": {"type": "novel"},
    "container": None,
    **NOVEL,
}
VERTEX = adapter_for("vertex", project="p", location="l")


def test_claude_gets_the_request_as_it_came():
    sent = sent_for(
        "anthropic", model=CLAUDE, headers=BETAS | {"anthropic-version": "2026-10-21"}, **FOR_CLAUDE
    )
    assert sent.body == FOR_CLAUDE | {"model": CLAUDE, "stream": True}
    assert (sent.headers, sent.dropped, sent.adjusted) == (
        BETAS | {"anthropic-version": "2026-10-21"},
        [],
        [],
    )


def test_claude_on_vertex_gets_it_with_the_version_in_the_body():
    sent = sent_for(VERTEX, model=CLAUDE, headers=BETAS, **FOR_CLAUDE)
    assert sent.url.endswith(
        f"/v1/projects/p/locations/l/publishers/anthropic/models/{CLAUDE}:streamRawPredict"
    )
    assert sent.body == FOR_CLAUDE | {"anthropic_version": "vertex-2023-10-16", "stream": True}
    assert sent.headers == {"anthropic-beta": "novel-2027-01-01,tool-search-tool-2025-10-19"}


@pytest.mark.parametrize(
    ("model", "asked", "version"),
    [
        (ON_BEDROCK, "2023-06-01", "bedrock-2023-05-31"),
        (ON_BEDROCK, "2026-10-21", "bedrock-2023-05-31"),
        ("anthropic.claude-sonnet-4-20250514-v1", "2026-10-21", "bedrock-2023-05-31"),
        ("us.anthropic.claude-opus-4-7", "2026-10-21", "2026-10-21"),
        ("us.anthropic.claude-sonnet-5", "2026-10-21", "2026-10-21"),
    ],
)
def test_claude_on_bedrock_gets_it_through_invoke_model(model, asked, version):
    sent = sent_for("bedrock", model=model, headers=BETAS | {"anthropic-version": asked}, **FOR_CLAUDE)
    assert (sent.url.partition(":9")[2], sent.headers) == (
        f"/model/{model}/invoke-with-response-stream",
        {},
    )
    betas = ["novel-2027-01-01", "tool-search-tool-2025-10-19"]
    assert sent.body == FOR_CLAUDE | {"anthropic_version": version, "anthropic_beta": betas}


def test_a_request_that_only_fills_the_cache_is_not_streamed():
    assert sent_for("anthropic", max_tokens=0).body["stream"] is False
    assert sent_for("bedrock", model=ON_BEDROCK, max_tokens=0).url.endswith("/invoke")


def second_turn(vendor, body, keeps_thinking=True):
    blocks = [b for b in message_for(vendor, body)["content"] if keeps_thinking or b["type"] != "thinking"]
    results = [result(block["id"]) for block in blocks if block["type"] == "tool_use"]
    return {"messages": [*HI, turn("assistant", *blocks), turn("user", *results)], "tools": [WEATHER]}


@pytest.mark.parametrize("keeps_thinking", [True, False])
def test_state_goes_back_once_and_only_to_its_issuer(keeps_thinking):
    body = every_protocol("Sunny", {})["gemini"].replace(b'Signature": "Sunny', b'Signature": "U2VhbA')
    history = second_turn("gemini", body, keeps_thinking)
    assert json.dumps(sent_for("gemini", **history).body).count("U2VhbA") == 1
    for other in ("openai", "anthropic"):
        assert "__" not in json.dumps(sent_for(other, **history).body)
    _, answer, results = sent_for("anthropic", **history).body["messages"]
    assert [block["type"] for block in answer["content"]] == ["text", "tool_use"]
    assert answer["content"][1]["id"] == results["content"][0]["tool_use_id"]


def test_a_vendor_gets_its_own_id_and_thought_back():
    body = (
        chunk(reasoning_content="Hm.")
        + call_piece("{}", 0, "f", "functions.f:0")
        + chunk(finish="stop")
        + DONE
    )
    _, answer, outcome = sent_for("openai-compatible", **second_turn("openai", body)).body["messages"]
    assert (answer["tool_calls"][0]["id"], outcome["tool_call_id"]) == ("functions.f:0",) * 2
    assert answer["reasoning_content"] == "Hm."


def test_a_turn_of_foreign_thinking_alone_does_not_reach_claude():
    thought = message_for("openai", chunk(reasoning_content="Hm.", finish="length") + DONE)["content"]
    assert sent_for("anthropic", messages=[*HI, turn("assistant", *thought), *HI]).body["messages"] == HI * 2


def test_claude_codes_request_in_chat_completions():
    sent = sent_for(
        "openai-compatible",
        system=[text("x-anthropic-billing-header: cc=1;"), text("One.", **CACHED), text("Two.")],
        messages=[
            *HI,
            turn("assistant", SIGNED, {"type": "server_tool_use"}, text("I will look."), use("a"), use("b")),
            turn(
                "user",
                result("b", [{"type": "tool_reference", "tool_name": "clock"}]),
                result("a", "No.", is_error=True, **CACHED),
                IMAGE,
            ),
            turn("system", text("It is late."), output_config={"effort": "low"}),
        ],
        tools=[WEATHER | CACHED | {"defer_loading": True}, SEARCH],
        tool_choice={"type": "any", "disable_parallel_tool_use": True},
        thinking={"type": "adaptive"},
        output_config={"effort": "high", "format": {"type": "json_schema", "schema": CITY}},
        metadata={"user_id": "u" * 176},
        stop_sequences=["END"],
        context_management={},
        headers=BETAS,
    )
    calls = [{"type": "function", "function": {"name": "get_weather", "arguments": '{"city":"Oslo"}'}}] * 2
    assert sent.body.pop("messages") == [
        {"role": "system", "content": "One.\nTwo."},
        *HI,
        {"role": "assistant", "content": "I will look.", "tool_calls": [calls[0] | {"id": i} for i in "ab"]},
        {"role": "tool", "content": "Error: No.", "tool_call_id": "a"},
        {"role": "tool", "content": "The tool `clock` is now available.", "tool_call_id": "b"},
        {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}],
        },
        {"role": "user", "content": "<system>\nIt is late.\n</system>"},
    ]
    assert len(sent.body.pop("user")) == 64
    assert sent.body.pop("response_format")["json_schema"]["schema"] == CITY
    assert sent.body == {
        "model": "some-model",
        "stream": True,
        "stream_options": {"include_usage": True},
        "max_tokens": 1000,
        "tools": [{"type": "function", "function": {"name": "get_weather", "parameters": CITY}}],
        "tool_choice": "required",
        "parallel_tool_calls": False,
        "reasoning_effort": "low",
        "stop": ["END"],
    }
    assert sent.headers == {}
    assert sorted(sent.dropped) == [
        "context_management",
        "messages.cache_control",
        "messages.server_tool_use",
        "tools.cache_control",
        "tools.web_search_20250305",
    ]


@pytest.mark.parametrize("vendor", ["openai", "openai-responses", "gemini", "cohere", "ollama"])
def test_a_cache_mark_that_moves_on_does_not_change_the_prefix(vendor):
    marked, plain = ([turn("user", text("One."), text("Two.", **mark))] for mark in (CACHED, {}))
    assert sent_for(vendor, messages=marked).body == sent_for(vendor, messages=plain).body


def test_a_vendor_that_heeds_cache_marks_gets_them():
    system = [text("Be brief.", **CACHED)]
    assert sent_for("openrouter", system=system).body["messages"][0]["content"] == system


def test_dropped_fields_have_the_clients_names():
    fields = {"output_config": {"effort": "low", "task_budget": {}}, "metadata": {"user_id": "u"}}
    dropped = sent_for("gemini", model="gemini-2.0-flash", **fields).dropped
    assert sorted(dropped) == ["metadata.user_id", "output_config.effort", "output_config.task_budget"]


def test_tools_that_the_conversation_adds_and_removes():
    added = {"type": "tool_addition", "tool": {"type": "tool_definition", "definition": {"name": "clock"}}}
    removed = {"type": "tool_removal", "tool": {"type": "tool_reference", "name": "get_weather"}}
    body = sent_for("openai", tools=[WEATHER], messages=[*HI, turn("system", added, removed)]).body
    assert ([tool["function"]["name"] for tool in body["tools"]], body["messages"]) == (["clock"], HI)


def test_a_system_entry_is_cleared_when_it_says():
    note = turn("system", text("Just now."), clear_at="next_user_message")
    assert "Just now." in str(sent_for("openai", messages=[*HI, note]).body)
    assert "Just now." not in str(sent_for("openai", messages=[*HI, note, *HI]).body)


def test_a_vendor_with_a_search_of_its_own_uses_that():
    asked = {
        "tools": [SEARCH | {"allowed_domains": []}],
        "tool_choice": {"type": "tool", "name": "web_search"},
    }
    assert sent_for("gemini", **asked).body["tools"] == [{"googleSearch": {}}]
    assert sent_for("openai", model="gpt-5", **asked).body["tools"] == [{"type": "web_search"}]


@pytest.mark.parametrize(
    ("vendor", "fields", "named"),
    [
        ("cohere", {"tools": [SEARCH]}, "web_search"),
        ("gemini", {"tools": [SEARCH | {"allowed_domains": ["a.example"]}]}, "web_search"),
        (
            "cohere",
            {"tools": [SEARCH, WEATHER], "tool_choice": {"type": "tool", "name": "web_search"}},
            "web_s",
        ),
        ("openai", {"thread": {"type": "continue"}}, "`thread`"),
        ("openai", {"messages": [turn("novel_role")]}, "novel_role"),
        ("openai", {"messages": [turn("user", {"type": "novel_block"})]}, "novel_block"),
        ("gemini", {"messages": [turn("user", IMAGE | {"source": {"type": "file"}})]}, "source: file"),
        ("openai-responses", {"stop_sequences": ["END" * 99]}, "`stop_sequences`"),
    ],
)
def test_what_changes_the_meaning_and_has_no_translation_is_refused(vendor, fields, named):
    with pytest.raises(RequestError, match=named):
        sent_for(vendor, **fields)


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"messages": [{"content": "Hi"}]}, "messages[0].role"),
        ({"messages": [turn("user", {"text": "Hi"})]}, "messages[0].content[0].type"),
        ({"messages": [turn("user", text(7))]}, "messages[0].content[0].text"),
        ({"messages": [turn("user", {"type": "tool_result"})]}, "messages[0].content[0].tool_use_id"),
        ({"messages": [turn("assistant", use(7))]}, "messages[0].content[0].id"),
        ({"tools": [{"input_schema": CITY}]}, "tools[0].name"),
        ({"tool_choice": {"type": "any"}}, "tool_choice"),
        ({"max_tokens": "many"}, "max_tokens"),
        ({"output_config": {"effort": 3}}, "output_config.effort"),
    ],
)
def test_a_wrong_field_is_named(fields, param):
    with pytest.raises(RequestError) as refusal:
        accept(**fields)
    assert refusal.value.param == param


def counted(upstream, **fields):
    request, adapter = accept(**fields)[0], adapter_for(upstream) if isinstance(upstream, str) else upstream
    sent = adapter.for_request(request, request.model).count_request(request, request.model)
    return sent.url.rpartition("/")[2], decode(sent.body)


def test_the_clouds_count_at_their_own_addresses():
    path, body = counted(VERTEX, model=f"anthropic/{CLAUDE}")
    assert (path, body["model"], body["messages"]) == ("count-tokens:rawPredict", CLAUDE, HI)
    path, body = counted(VERTEX, model="gemini-2.5-flash", tools=[WEATHER], tool_choice={"type": "any"})
    assert (path, [*body]) == ("gemini-2.5-flash:countTokens", ["contents", "tools", "generationConfig"])
    path, body = counted("bedrock", model=ON_BEDROCK)
    assert (path, decode(b64decode(body["input"]["invokeModel"]["body"]))["messages"]) == ("count-tokens", HI)


def test_an_estimate_counts_digits_singly_and_an_image_not_by_its_bytes():
    def estimate(*blocks):
        return tokens_in_prompt(accept(messages=[turn("user", *blocks)])[0])

    assert estimate(text("7" * 900)) > 900 > estimate(text("word " * 180)) > 180
    assert 1000 < estimate({"type": "image", "source": IMAGE["source"] | {"data": PNG * 10_000}}) < 5000


def betas_after(refusal, upstream, model, betas, later=None):
    """Those that go out for `later`, once `betas` have been refused."""

    def outgoing(listed):
        request = accept(model=model, headers={"anthropic-beta": ",".join(listed)})[0]
        return request, upstream.for_request(request, model).chat_request(request, model)

    request, sent = outgoing(betas)
    mend = find_mend(vendor_error({"message": refusal}, 400), sent, request)
    request, sent = outgoing(later or betas)
    mended = apply_mends(sent, [mend], request)
    assert list(mended.adjusted) == ["anthropic-beta"] * (mended is not sent)
    return decode(mended.body).get("anthropic_beta") or mended.headers.get("anthropic-beta")


def test_a_beta_that_is_refused_by_name_is_left_out():
    refusal = "Unexpected value(s) `b-2`, `c-3` for the `anthropic-beta` header. Please consult our docs."
    assert betas_after(refusal, VERTEX, CLAUDE, ["a-1", "b-2", "c-3"]) == "a-1"
    assert betas_after(refusal, VERTEX, CLAUDE, ["a-1", "b-2"], later=["b-2"]) is None


def test_bedrock_names_no_beta_so_those_go_first_that_it_is_not_known_to_take():
    asked, known = ("invalid beta flag", adapter_for("bedrock"), ON_BEDROCK), "context-1m-2025-08-07"
    assert betas_after(*asked, ["a-1", known]) == [known]
    assert betas_after(*asked, [known]) is None
    assert betas_after(*asked, ["a-1", "b-2"], later=["a-1"]) == ["a-1"]


@pytest.mark.parametrize(
    ("vendor", "model", "search"),
    [("gemini", "gemini-2.5-pro", {"googleSearch": {}}), ("openai", "gpt-5", {"type": "web_search"})],
)
def test_claudes_search_becomes_the_vendors_own_unless_it_is_held_to_domains(vendor, model, search):
    assert sent_for(vendor, model=model, tools=[SEARCH]).body["tools"] == [search]
    with pytest.raises(RequestError, match="web_search"):
        sent_for(vendor, model=model, tools=[SEARCH | {"allowed_domains": ["example.com"]}])


@pytest.mark.parametrize(("model", "searches"), [("gemini-2.5-pro", False), ("gemini-3-pro", True)])
def test_gemini_searches_beside_functions_only_from_version_3(model, searches):
    sent = sent_for("gemini", model=model, tools=[SEARCH, WEATHER])
    assert ({"googleSearch": {}} in sent.body["tools"]) == searches
    assert sent.dropped == ([] if searches else [f"tools.{SEARCH['type']}"])
