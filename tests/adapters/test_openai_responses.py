import json

import pytest
from openai.types.responses.response_create_params import ResponseCreateParamsStreaming

from adapters.deltas import Citation, Logprobs, Refusal, VendorFields
from adapters.errors import RequestError
from app.apis import chat
from tests.support.offline import adapter_for, build, read
from tests.support.properties import check_protocol
from tests.support.responses import (
    events_for,
    function_call,
    item_events,
    message,
    reasoning,
    response_for,
    responses_stream,
    result_of,
    sent_for,
    whole_response,
)
from tests.support.samples import CONVERSATION, DONE, HI, PNG, WEATHER, call, result, sse, typed
from tests.support.sdk_types import assert_fits

VENDOR = "openai-responses"
SEARCH = {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"type": "search"}}
# One turn of a reasoning model: each reasoning item has to go back in front of the item that it led to.
TURN = [
    reasoning("Search."),
    SEARCH,
    reasoning(item_id="rs_2", secret="gBBB"),
    message("I will look.", phase="commentary"),
    function_call(1),
    function_call(2),
]


def ending(*items, status="completed", **fields):
    return typed(f"response.{status}", response=whole_response(*items, status=status, **fields))


def completion(body):
    writer = chat.ChatApi().accept({"model": "m", "messages": HI}, {}, "id")[1]
    return json.loads(writer.whole(read(VENDOR, body).deltas))


def kinds_and_ids(items):
    return [(item["type"], item.get("id")) for item in items]


def test_the_protocol_holds_however_the_bytes_are_cut():
    def stream_of(words):
        parts = [{"type": "output_text", "text": word} for word in words]
        return responses_stream(message("", content=parts), function_call())

    check_protocol(VENDOR, stream_of)


def test_a_conversation_fits_the_sdks_types():
    sent = build(
        VENDOR, "gpt-5", **CONVERSATION, reasoning_effort="low", max_tokens=99, tool_choice="required"
    )
    assert_fits(sent.body, ResponseCreateParamsStreaming)
    assert (sent.url, sent.dropped) == ("http://127.0.0.1:9/responses", [])
    assert [item.get("role") or item["call_id"] for item in sent.body["input"]] == [
        *("system", "user", "assistant", "a", "b", "a", "b")
    ]
    assert sent.body["input"][1]["content"][1]["image_url"].endswith(PNG)
    assert sent.body["text"]["format"]["name"] == "warmest"
    assert sent.body["tools"][0]["strict"] is False and sent.body["store"] is False
    assert sent.body["reasoning"] == {"effort": "low", "summary": "auto"}
    assert (sent.body["include"], sent.body["max_output_tokens"]) == (["reasoning.encrypted_content"], 99)


def test_other_chat_fields_fit_the_sdks_types():
    pdf = {"type": "file", "file": {"file_data": "data:application/pdf;base64,JVBERi0="}}
    sent = build(
        VENDOR,
        "gpt-4o",
        messages=[{"role": "user", "content": [pdf]}],
        tools=[WEATHER],
        tool_choice=WEATHER,
        web_search_options={"user_location": {"type": "approximate", "approximate": {"city": "Oslo"}}},
        response_format={"type": "json_object"},
        logprobs=True,
        top_logprobs=2,
        verbosity="low",
        store=True,
        seed=1,
        reasoning_effort="low",
    )
    assert_fits(sent.body, ResponseCreateParamsStreaming)
    assert sorted(sent.dropped) == ["reasoning_effort", "seed"]
    assert sent.body["input"][0]["content"][0]["filename"] == "file.pdf"
    assert sent.body["tools"][1] == {
        "type": "web_search",
        "user_location": {"type": "approximate", "city": "Oslo"},
    }
    assert (sent.body["include"], sent.body["store"]) == (["message.output_text.logprobs"], True)


@pytest.mark.parametrize("field", [{"n": 2}, {"modalities": ["text", "audio"]}])
def test_what_would_change_the_answer_is_refused(field):
    with pytest.raises(RequestError, match=f"{VENDOR} does not support `{next(iter(field))}`"):
        build(VENDOR, **field)


def test_what_a_reasoning_model_rejects_is_dropped_for_both_kinds_of_client():
    for sent in (build(VENDOR, "gpt-5", temperature=0), sent_for(VENDOR, model="gpt-5", temperature=0)):
        assert "temperature" not in sent.body and sent.dropped == ["temperature"]


def test_an_upstream_can_do_without_summaries_and_other_fields():
    adapter = adapter_for(VENDOR, drop_params=["reasoning.summary", "include", "store"])
    body = build(adapter, reasoning_effort="low").body
    assert body["reasoning"] == {"effort": "low"} and not body.keys() & {"include", "store"}


def test_a_history_from_elsewhere_is_mended():
    history = [*HI, {"role": "assistant", "tool_calls": [call("x" * 65, '{"ci')]}, result("x" * 65, "")]
    _, asked, answered = build(VENDOR, messages=history).body["input"]
    assert asked["call_id"] == answered["call_id"] and len(asked["call_id"]) <= 64
    assert json.loads(asked["arguments"]) == {"invalid_arguments": '{"ci'}


@pytest.mark.parametrize("address", ["/v1", "/v1/", "/v1/v1", "/v1/responses", "/v1/chat/completions"])
def test_the_usual_slips_in_the_address_work(address):
    assert build(adapter_for(VENDOR, f"http://127.0.0.1:9{address}")).url == "http://127.0.0.1:9/v1/responses"


def test_a_chat_client_returns_the_whole_turn_in_its_call_ids():
    outcome = read(VENDOR, responses_stream(*TURN))
    body = build(VENDOR, messages=[*HI, outcome.message, *map(result, outcome.call_ids)]).body
    assert_fits(body, ResponseCreateParamsStreaming)
    assert body["input"][1:5] == TURN[:4]
    assert [(item.get("id"), item["call_id"]) for item in body["input"][5:7]] == [
        *(("fc_1", "call_1"), (None, "call_2"))
    ]


def test_a_call_without_reasoning_keeps_its_plain_id():
    assert read(VENDOR, responses_stream(message("Hi"), function_call())).call_ids == ["call_1"]


def test_reasoning_that_only_a_store_could_know_is_not_sent_back():
    outcome = read(VENDOR, responses_stream(reasoning("Hm.", secret=None), function_call()))
    assert (outcome.reasoning, outcome.call_ids) == ("Hm.", ["call_1"])


@pytest.mark.parametrize("keeps_reasoning", [True, False])
def test_a_responses_client_returns_the_turn_as_it_was_issued(keeps_reasoning):
    output = response_for(VENDOR, responses_stream(*TURN))["output"]
    kept = [item for item in output if keeps_reasoning or item["type"] != "reasoning"]
    body = sent_for(VENDOR, input=[*HI, *kept, *map(result_of, output[-2:])]).body
    assert_fits(body, ResponseCreateParamsStreaming)
    assert kinds_and_ids(body["input"][1:6]) == kinds_and_ids(TURN[:5])
    assert body["input"][1:4] == TURN[:3] and body["input"][4]["phase"] == "commentary"
    assert [item["call_id"] for item in body["input"][5:]] == ["call_1", "call_2"] * 2


def test_reasoning_before_a_final_answer_goes_back_but_never_with_nothing_after_it():
    output = response_for(VENDOR, responses_stream(reasoning("Hm."), message("Yes.")))["output"]
    assert sent_for(VENDOR, input=[*HI, *output, *HI]).body["input"][1] == reasoning("Hm.")
    assert sent_for(VENDOR, input=[*HI, output[0], *HI]).body["input"] == HI * 2


def test_reasoning_of_unknown_origin_is_left_out_with_the_ids_that_need_it():
    items = [*HI, reasoning("Hm."), message("Yes."), function_call(), result_of(function_call())]
    sent = sent_for(VENDOR, input=items).body["input"][1:]
    assert kinds_and_ids(sent) == [("message", None), ("function_call", None), ("function_call_output", None)]


def test_hosted_tools_their_items_and_unknown_fields_pass_through():
    custom = {"type": "custom_tool_call", "call_id": "c", "name": "edit", "input": "+"}
    fields = {
        "input": [{"type": "compaction", "encrypted_content": "x"}, *HI, SEARCH, custom, result_of(custom)],
        "instructions": "Be brief.",
        "tools": [{"type": "web_search"}, {"type": "custom", "name": "edit"}],
        "tool_choice": {"type": "web_search"},
        "reasoning": {"effort": "high", "mode": "pro"},
        "include": ["web_search_call.results", "reasoning.encrypted_content"],
        "brand_new": {"a": 1},
    }
    sent = sent_for(VENDOR, **fields)
    assert (sent.body, sent.dropped) == (fields | {"model": "some-model", "stream": True, "store": False}, [])


def test_a_hosted_tools_events_reach_a_responses_client():
    added, done = item_events(5, SEARCH)
    progress = typed("response.web_search_call.searching", output_index=5, item_id="ws_1", sequence_number=99)
    forged = sse({"type": "response.x\n\ndata: {}", "output_index": 5})
    usage = {"web_search": {"num_requests": 1}}
    events = events_for(VENDOR, added + progress + forged + done + ending(SEARCH, tool_usage=usage))
    assert [event["type"] for event in events[2:-1]] == [
        *("response.output_item.added", "response.web_search_call.searching", "response.output_item.done")
    ]
    response = events[-1]["response"]
    assert (response["output"], response["tool_usage"]) == (
        [SEARCH],
        usage,
    ) and "vendor_fields" not in response


def test_messages_and_calls_keep_the_vendors_own_fields():
    items = [message("A", phase="commentary"), message("B", "msg_2"), function_call(namespace="maps")]
    tools = [{"type": "custom", "name": "get_weather"}]
    first, second, third = response_for(VENDOR, responses_stream(*items), tools=tools)["output"]
    assert (first["phase"], second["id"]) == ("commentary", "msg_2")
    assert third | {"call_id": "call_1"} == items[2]


def test_citations_count_from_the_start_of_the_text_that_the_client_has():
    web = {"type": "url_citation", "url": "https://a.test", "title": "A", "start_index": 1, "end_index": 3}
    file = {"type": "file_citation", "file_id": "f", "filename": "a.txt", "index": 2}
    body = responses_stream(message("One"), message("Two", "msg_2", [file, web]))
    outcome = read(VENDOR, body)
    assert outcome.of(Citation) == [Citation("https://a.test", "A", 4, 6)]
    assert outcome.of(VendorFields)[0].fields == {"citations": [file | {"index": 5}]}
    assert response_for(VENDOR, body)["output"][1]["content"][0]["annotations"] == [file, web]


def test_a_chat_client_gets_hosted_work_as_blocks_and_images_and_not_as_calls():
    image = {"type": "image_generation_call", "id": "ig_1", "status": "completed", "result": PNG}
    [choice] = completion(responses_stream(SEARCH, image, message("Here.")))["choices"]
    assert (choice["finish_reason"], choice["message"]["vendor_blocks"][0]) == ("stop", SEARCH)
    assert choice["message"]["images"][0]["image_url"]["url"] == f"data:image/png;base64,{PNG}"


def test_the_passages_of_a_summary_are_paragraphs():
    assert read(VENDOR, responses_stream(reasoning("One", "Two"), message("."))).reasoning == "One\n\nTwo"


def test_usage_refusals_and_logprobs_are_kept():
    token = {"token": "a", "logprob": -1.0, "bytes": [97], "top_logprobs": []}
    usage = {"input_tokens": 9, "input_tokens_details": {"cached_tokens": 4}, "output_tokens": 2, "cost": 1}
    text = typed("response.output_text.delta", delta="a", logprobs=[token])
    outcome = read(VENDOR, text + typed("response.refusal.delta", delta="No") + ending(usage=usage))
    assert (outcome.of(Logprobs), outcome.text, outcome.of(Refusal)) == (
        [Logprobs([token])],
        "a",
        [Refusal("No")],
    )
    counted = outcome.usage
    assert (counted.total_tokens, counted.prompt_details, counted.extra) == (
        11,
        {"cached_tokens": 4},
        {"cost": 1},
    )


@pytest.mark.parametrize(
    "body",
    [
        json.dumps(whole_response(*TURN), indent=2).encode(),
        ending(*TURN),
        b"".join(item_events(at, item)[-1] for at, item in enumerate(TURN)) + ending(),
        b"".join(event for at, item in enumerate(TURN) for event in item_events(at, item)[:2])
        + ending(*TURN),
    ],
    ids=["one JSON body", "the ending alone", "finished items alone", "items that never finish"],
)
def test_an_answer_is_whole_however_little_of_it_is_streamed(body):
    outcome = read(VENDOR, body)
    assert (outcome.text, outcome.reasoning, outcome.finish) == ("I will look.", "Search.", "tool_calls")
    assert outcome.calls == [("get_weather", '{"city":"Oslo"}')] * 2


def test_nothing_is_doubled_where_events_lack_an_index_or_ids_change():
    events = [
        typed("response.output_item.added", item=message("", content=[])),
        typed("response.output_text.delta", item_id="other", delta="Hi"),
        typed("response.output_item.added", item=function_call(arguments="", id=None)),
        typed("response.function_call_arguments.delta", item_id="call_1", delta='{"city":"Oslo"}'),
        typed("response.output_item.done", item=message("Hi", "third")),
        ending(message("Hi", "fourth"), function_call()),
    ]
    outcome = read(VENDOR, b"".join(events))
    assert (outcome.text, outcome.calls) == ("Hi", [("get_weather", '{"city":"Oslo"}')])


@pytest.mark.parametrize(
    ("reason", "finish"), [("max_output_tokens", "length"), ("content_filter",) * 2, ("brand_new", "length")]
)
def test_an_incomplete_answer_never_looks_whole(reason, finish):
    fields = {"status": "incomplete", "incomplete_details": {"reason": reason}}
    assert read(VENDOR, responses_stream(message("Ha"), **fields)).finish == finish
    assert read(VENDOR, typed("response.completed", response=whole_response(**fields))).finish == finish


@pytest.mark.parametrize(
    ("last", "code", "status"),
    [
        (typed("error", code="rate_limit_exceeded", message="Slow."), "rate_limit_exceeded", 429),
        (sse({"type": "error", "error": {"code": "server_error", "message": "Oops."}}), "server_error", 502),
        (sse({"error": {"code": "server_error", "message": "Oops."}}), "server_error", 502),
        (ending(status="failed", error={"code": "invalid_prompt", "message": "No."}), "invalid_prompt", 400),
        (ending(status="failed"), "status_failed", 502),
        (sse(whole_response(status="cancelled")), "status_cancelled", 502),
        (sse(whole_response(status="queued")), "upstream_truncated", 502),
        (DONE, "upstream_truncated", 502),
        (typed("response.output_text.delta", delta=None), "upstream_malformed", 502),
        (typed("response.output_item.done", output_index=0, item={"type": None}), "upstream_malformed", 502),
        (b"event: response.completed\ndata: oops\n\n", "upstream_malformed", 502),
    ],
)
def test_a_failure_is_an_error_after_the_text(last, code, status):
    outcome = read(VENDOR, b"".join(item_events(0, message("Hal"))) + typed("keepalive") + last)
    assert (outcome.text, outcome.finish, outcome.code, outcome.error.status) == ("Hal", None, code, status)
