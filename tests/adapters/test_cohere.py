import json
from functools import cache
from inspect import Parameter, signature

import pytest
from pydantic import ValidationError, create_model

from adapters.base import EmbeddingRequest
from adapters.deltas import Citation, Logprobs, VendorFields
from adapters.errors import RequestError
from adapters.history.packed_ids import pack
from tests.support.offline import BASE_URL, adapter_for, build, read
from tests.support.properties import check_protocol
from tests.support.samples import CITY, CONVERSATION, DONE, HI, PNG, WEATHER, call, result, sse, typed

MODEL = "command-a-03-2025"
THINKER = "command-a-reasoning-08-2025"
IMAGE = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
CLOCK = {"type": "function", "function": {"name": "now"}}
USAGE = {"tokens": {"input_tokens": 9.0, "output_tokens": 4.0}, "billed_units": {"input_tokens": 2}}


# Streams


def delta(kind, index=0, top=None, **message):
    return typed(kind, index=index, delta={"message": message}, **(top or {}))


def says(text, **fields):
    return delta("content-delta", content={"text": text}, **fields)


def answer(*events, finish="COMPLETE", **end):
    closing = typed("message-end", delta={"finish_reason": finish, "usage": USAGE, **end})
    return b"".join([typed("message-start", id="m1", delta={"message": {}}), *events, closing, DONE])


def test_any_cut_gives_the_same_answer_or_an_error():
    opening = delta("content-start", content={"type": "text", "text": ""})
    check_protocol("cohere", lambda words: answer(opening, *map(says, words), typed("content-end", index=0)))


def test_done_does_not_stand_in_for_message_end():
    assert read("cohere", says("Half") + DONE).code == "upstream_truncated"


@pytest.mark.parametrize(("word", "reason"), [("STOP_SEQUENCE", "stop"), ("MAX_TOKENS", "length")])
def test_finish_reasons(word, reason):
    assert read("cohere", answer(says("Hi"), finish=word)).finish == reason


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        (answer(finish="ERROR", error="No valid response."), "No valid response."),
        (answer(finish="TIMEOUT"), "TIMEOUT"),
        (answer(error="It broke."), "It broke."),
        (sse({"id": "e1", "message": "too many requests"}), "too many requests"),
    ],
)
def test_a_failure_is_an_error_after_the_text_so_far(ending, said):
    outcome = read("cohere", says("Hi") + ending)
    assert (outcome.text, outcome.finish) == ("Hi", None)
    assert said in outcome.error.message


def test_thinking_and_the_tool_plan_are_reasoning_and_calls_come_in_pieces():
    body = answer(
        delta("content-delta", content={"thinking": "Hm. "}),
        delta("tool-plan-delta", tool_plan="I will look."),
        delta("tool-call-start", tool_calls=call("a", "")),
        *(
            delta("tool-call-delta", tool_calls={"function": {"arguments": a}})
            for a in ('{"city":', '"Oslo"}')
        ),
        delta("tool-call-start", 1, tool_calls=call("b", "null", "now")),
        typed("something-new"),
        finish="TOOL_CALL",
    )
    outcome = read("cohere", body)
    assert (outcome.reasoning, outcome.text, outcome.finish) == ("Hm. I will look.", "", "tool_calls")
    assert outcome.calls == [("get_weather", '{"city":"Oslo"}'), ("now", "{}")]
    assert outcome.call_ids == ["a", "b"]


def test_usage_is_the_tokens_as_integers_and_not_what_is_billed():
    usage = read("cohere", answer(says("Hi"), usage=USAGE | {"cached_tokens": 8.0})).usage
    assert (
        json.dumps([usage.prompt_tokens, usage.total_tokens, usage.prompt_details["cached_tokens"]])
        == "[9, 13, 8]"
    )
    assert usage.extra == {"billed_units": {"input_tokens": 2}}


def test_every_citation_passes_on_and_one_with_an_address_is_an_annotation():
    sources = [{"document": {"url": "https://a.example", "title": "A"}}, {"tool_output": {"url": 5}}]
    cited = {"start": 3, "end": 7, "sources": sources, "type": "TEXT_CONTENT"}
    citations = [delta("citation-start", citations=one) for one in (cited, cited | {"type": "PLAN"})]
    outcome = read("cohere", answer(says("In Oslo"), *citations))
    assert outcome.of(Citation) == [Citation("https://a.example", "A", 3, 7)]
    assert [extra.fields["citations"][0]["sources"] for extra in outcome.of(VendorFields)] == [
        sources,
        sources,
    ]


def test_the_logprob_of_a_piece_is_the_sum_over_its_tokens():
    logprobs = {"text": "é", "token_ids": [1, 2], "logprobs": [-0.5, -0.25]}
    [found] = read("cohere", answer(says("é", top={"logprobs": logprobs}))).of(Logprobs)
    assert found.content == [{"token": "é", "logprob": -0.75, "bytes": [195, 169], "top_logprobs": []}]


def test_a_whole_answer_in_place_of_a_stream():
    content = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": "Hi"}]
    message = {"role": "assistant", "content": content, "tool_calls": [call("a"), call("b")]}
    whole = {"id": "m1", "finish_reason": "TOOL_CALL", "message": message, "usage": USAGE}
    outcome = read("cohere", json.dumps(whole, indent=2).encode())
    assert (outcome.reasoning, outcome.text, outcome.call_ids) == ("Hm.", "Hi", ["a", "b"])
    assert (outcome.finish, outcome.usage.total_tokens) == ("tool_calls", 13)


@pytest.mark.parametrize("odd", [says(5), typed("content-delta"), b"event: tool-call-delta\ndata: oops\n\n"])
def test_an_event_of_the_wrong_shape_is_malformed(odd):
    assert read("cohere", answer(says("Hi"), odd)).code == "upstream_malformed"


# Requests


@cache
def sdk_request(method):
    """A method's body, from its parameters in the SDK."""
    from cohere.v2.raw_client import RawV2Client

    parameters = signature(getattr(RawV2Client, method)).parameters
    fields = {
        name: (parameter.annotation, ... if parameter.default is Parameter.empty else None)
        for name, parameter in parameters.items()
        if name not in ("self", "request_options")
    }
    return create_model(method, **fields)


def sent(model=MODEL, **fields):
    request = build("cohere", model, **fields)
    assert request.body.pop("stream") is True
    sdk_request("chat_stream").model_validate(request.body, extra="forbid")
    return request


def messages(*history, **fields):
    return sent(messages=list(history), **fields).body["messages"]


def text(role, *texts):
    return {"role": role, "content": [{"type": "text", "text": one} for one in texts]}


def asks(*calls):
    return {"role": "assistant", "tool_calls": list(calls)}


def strict(tool):
    return tool | {"function": tool["function"] | {"strict": True}}


def test_a_whole_conversation_fits_the_sdks_types():
    history = [
        text("system", "Be brief."),
        CONVERSATION["messages"][1],
        text("assistant", "I will look."),
        asks(call("a"), call("b", '{"city":"Rome"}')),
        result("a", "2 °C"),
        result("b", "19 °C"),
    ]
    with_tools = sent(**CONVERSATION | {"response_format": None})
    assert (with_tools.url, with_tools.dropped) == (f"{BASE_URL}/v2/chat", [])
    assert with_tools.body == {"model": MODEL, "messages": history, "tools": [WEATHER]}
    in_json = {"type": "json_object", "json_schema": CITY}
    assert sent(**CONVERSATION, tool_choice="none").body == {
        "model": MODEL,
        "messages": history,
        "response_format": in_json,
    }


@pytest.mark.parametrize("own", [{"top_q": 1}, {"thinking": {"type": "enabled", "budget": 1}}])
def test_the_sdks_types_do_refuse_an_unknown_field(own):
    with pytest.raises(ValidationError, match="Extra inputs"):
        sent(vendor_params=own)


def test_another_vendors_state_and_reasoning_are_left_out():
    call_id = pack("a", "gemini", [{"thoughtSignature": "c2ln"}])
    replayed = asks(call(call_id)) | {"reasoning_content": "Hm.", "content": ""}
    assert messages(*HI, replayed, result(call_id))[1:] == [asks(call("a")), result("a")]


def test_ids_that_repeat_are_rewritten_in_pairs():
    _, first, _, second, answered = messages(*HI, asks(call("0")), result("0"), asks(call("0")), result("0"))
    assert first["tool_calls"][0]["id"] != second["tool_calls"][0]["id"] == answered["tool_call_id"]


def test_cut_off_arguments_and_blank_texts_do_not_block_the_conversation():
    blank = [{"role": role, "content": ""} for role in ("system", "user")]
    assert messages(*blank, asks(call("a", '{"ci')), result("a", "")) == [
        {"role": "user", "content": "(empty)"},
        asks(call("a", '{"invalid_arguments":"{\\"ci"}')),
        result("a", "(empty)"),
    ]


def test_a_tools_image_and_a_later_instruction_follow_the_results():
    later = {"role": "developer", "content": "Be brief."}
    history = messages(*HI, asks(call("a"), call("b")), result("a", [IMAGE]), later, result("b"))
    aside = {"type": "text", "text": "<system>\nBe brief.\n</system>"}
    assert history[2:] == [result("a", "(empty)"), result("b"), {"role": "user", "content": [IMAGE, aside]}]


@pytest.mark.parametrize(
    ("choice", "expected", "offered"),
    [("auto", None, 2), ("none", "NONE", 2), ("required", "REQUIRED", 2), (CLOCK, "REQUIRED", 1)],
)
def test_tool_choice(choice, expected, offered):
    body = sent(tools=[CLOCK, WEATHER], tool_choice=choice).body
    assert (body.get("tool_choice"), len(body["tools"])) == (expected, offered)
    assert body["tools"][0]["function"] == {"name": "now", "parameters": {"type": "object", "properties": {}}}


def test_a_schema_is_cut_down_only_where_it_is_enforced():
    fields = {
        "age": {"type": "integer", "minimum": 0},
        "code": {"type": "string", "pattern": "^a+$", "format": "uuid"},
        "pet": {"oneOf": [{"$ref": "#/$defs/Cat"}, {"const": 1}, {"pattern": r"[^\$]+"}]},
    }
    schema = {"type": "object", "properties": fields, "required": ["age"], "$defs": {"Cat": CITY}}
    enforced = schema | {
        "properties": {
            "age": {"type": "integer", "description": '{"minimum":0}'},
            "code": {"type": "string", "format": "uuid", "description": '{"pattern":"^a+$"}'},
            "pet": {"anyOf": fields["pet"]["oneOf"]},
        }
    }
    tool = {"type": "function", "function": {"name": "f", "parameters": schema}}
    body = sent(tools=[strict(tool)]).body
    assert (body["strict_tools"], body["tools"][0]["function"]["parameters"]) == (True, enforced)
    mixed = sent(tools=[strict(tool), WEATHER])
    assert (mixed.body["tools"][0], mixed.dropped) == (tool, ["tools.strict"])
    wanted = {"type": "json_schema", "json_schema": {"schema": schema}}
    assert sent(response_format=wanted).body["response_format"]["json_schema"] == enforced


@pytest.mark.parametrize(
    ("model", "fields", "expected", "dropped"),
    [
        (THINKER, {"reasoning_effort": "none"}, {"type": "disabled"}, []),
        (THINKER, {"reasoning_effort": "low"}, {"type": "enabled", "token_budget": 2048}, []),
        (
            THINKER,
            {"reasoning_effort": "high", "max_tokens": 400},
            {"type": "enabled", "token_budget": 300},
            [],
        ),
        (MODEL, {"reasoning_effort": "high"}, None, ["reasoning_effort"]),
    ],
)
def test_reasoning_effort_follows_the_model(model, fields, expected, dropped):
    request = sent(model, **fields)
    assert (request.body.get("thinking"), request.dropped) == (expected, dropped)


def test_sampling_is_translated_within_coheres_ranges():
    fields = {"temperature": 0, "top_p": 1, "top_k": 5, "seed": 7, "frequency_penalty": 0.5, "logprobs": True}
    hints = {"presence_penalty": -1, "top_logprobs": 2, "user": "u"}
    request = sent(**fields, **hints, max_tokens=9, stop="END", vendor_params={"documents": ["A"]})
    assert request.dropped == list(hints)
    assert request.body == {
        "model": MODEL,
        "messages": [text("user", "Hi")],
        "max_tokens": 9,
        "stop_sequences": ["END"],
        "temperature": 0,
        "p": 0.99,
        "k": 5,
        "seed": 7,
        "frequency_penalty": 0.5,
        "logprobs": True,
        "documents": ["A"],
    }


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        (CONVERSATION, "`response_format` together with `tools`"),
        ({"n": 2}, "`n`"),
        ({"tools": [WEATHER], "tool_choice": CLOCK}, "`tool_choice`"),
        ({"messages": [{"role": "system", "content": [IMAGE]}, *HI]}, "`system`"),
        (
            {"messages": [{"role": "user", "content": [{"type": "file", "file": {"file_data": "AAAA"}}]}]},
            "`file`",
        ),
    ],
)
def test_what_would_change_the_answer_is_refused_with_field_and_vendor(fields, named):
    with pytest.raises(RequestError, match=f"cohere does not support .*{named}"):
        sent(**fields)


@pytest.mark.parametrize("pasted", ["/", "/v1", "/v2/v2", "/v2/chat", "/compatibility/v1"])
def test_a_pasted_address_works(pasted):
    assert build(adapter_for("cohere", BASE_URL + pasted)).url == f"{BASE_URL}/v2/chat"


def test_the_model_list_is_paged_and_holds_what_the_gateway_can_serve():
    adapter = adapter_for("cohere")
    models = [{"name": name, "endpoints": [name]} for name in ("chat", "rerank", "embed")]
    page = adapter.read_models({"models": models, "next_page_token": "a="})
    assert page.names == ["chat", "embed"]
    assert (
        adapter.models_request(page.next_cursor).url == f"{BASE_URL}/v1/models?page_size=1000&page_token=a%3D"
    )


def test_embeddings_go_in_batches_of_96_and_fit_the_sdks_types():
    texts = [str(number) for number in range(97)]
    asked = EmbeddingRequest("e", texts, 256, {"user": "u", "input_type": "search_query"})
    full, rest = adapter_for("cohere").embedding_requests(asked, "e")
    assert (rest.url, rest.dropped, json.loads(full.body)["texts"]) == (
        f"{BASE_URL}/v2/embed",
        ["user"],
        texts[:96],
    )
    sdk_request("embed").model_validate_json(rest.body, extra="forbid")
    assert json.loads(rest.body) == {
        "model": "e",
        "texts": ["96"],
        "input_type": "search_query",
        "output_dimension": 256,
        "truncate": "NONE",
        "embedding_types": ["float"],
    }


def test_embeddings_are_read_with_their_count():
    reply = {"embeddings": {"float": [[1.0], [2.0]]}, "meta": {"billed_units": {"input_tokens": 3.0}}}
    embeddings = adapter_for("cohere").read_embeddings(reply)
    assert (embeddings.vectors, embeddings.prompt_tokens) == ([[1.0], [2.0]], 3)
