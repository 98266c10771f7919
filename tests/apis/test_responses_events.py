import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from adapters.deltas import (
    CallArguments,
    CallOpened,
    Citation,
    End,
    Finish,
    Logprobs,
    Reasoning,
    Refusal,
    Start,
    State,
    Text,
    Usage,
    VendorFields,
)
from adapters.errors import truncated
from tests.support.gateway import Gateway
from tests.support.properties import words
from tests.support.responses import (
    WEATHER,
    accept,
    check_sequence,
    events_for,
    events_in,
    response_for,
    result_of,
)
from tests.support.samples import (
    DONE,
    PNG,
    anthropic_block,
    anthropic_message,
    anthropic_stream,
    chunk,
    typed,
)

SDK_EVENT = TypeAdapter(ResponseStreamEvent)
TOKEN = {"token": "é", "logprob": -0.5, "bytes": None, "top_logprobs": []}


def in_order(deltas):
    [order] = accept()[1].stages()
    return order.apply(deltas)


def answer(*deltas, finish="stop"):
    return [Start("id", "model-1", issuer="vendor"), *deltas, Finish(finish), Usage(3, 5, 8), End()]


def streamed(*deltas, finish="stop", **fields):
    """The events of an answer, which must be in the SDK's shapes and equal the answer without a stream."""
    events = events_in(accept(**fields)[1].write(in_order(answer(*deltas, finish=finish))))
    check_sequence(events)
    for event in events:
        SDK_EVENT.validate_python(event)
    whole = json.loads(accept(**fields)[1].whole(in_order(answer(*deltas, finish=finish))))
    times = {"created_at": 0, "completed_at": 0}
    assert whole | times == events[-1]["response"] | times
    return events


def output(*deltas, **fields):
    return streamed(*deltas, **fields)[-1]["response"]["output"]


def kinds(events):
    return [event["type"].removeprefix("response.") for event in events]


def test_events_come_in_openais_order():
    call = [CallOpened(0, "c", "f"), CallArguments(0, "{}")]
    assert kinds(streamed(Reasoning("Hm"), Text("a"), Text("b"), *call, finish="tool_calls")) == [
        *("created", "in_progress"),
        *("output_item.added", "reasoning_summary_part.added", "reasoning_summary_text.delta"),
        *("reasoning_summary_text.done", "reasoning_summary_part.done", "output_item.done"),
        *("output_item.added", "content_part.added", "output_text.delta", "output_text.delta"),
        *("output_text.done", "content_part.done", "output_item.done"),
        *("output_item.added", "function_call_arguments.delta", "function_call_arguments.done"),
        *("output_item.done", "completed"),
    ]


@given(words)
def test_any_text_survives_its_frames(words):
    events = events_in(accept()[1].write(answer(*map(Text, words), Text("%d"))))
    assert [event["delta"] for event in events if "delta" in event] == [*words, "%d"]


@given(st.permutations([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2, None, None]))
def test_interleaved_calls_and_text_still_open_and_close_in_order(turns):
    numbers, left, deltas = {}, {}, []
    for turn in turns:
        if turn is None:
            deltas.append(Text("x"))
        elif turn not in numbers:
            number = numbers[turn] = len(numbers)
            left[turn] = ['{"a":"}', str(number), '"}']
            deltas.append(CallOpened(number, f"c{number}", "f"))
        else:
            deltas.append(CallArguments(numbers[turn], left[turn].pop(0)))
    events = events_in(accept()[1].write(in_order(answer(*deltas, finish="tool_calls"))))
    check_sequence(events)
    items = events[-1]["response"]["output"]
    calls = [(item["call_id"], item["arguments"], item["status"]) for item in items if "call_id" in item]
    assert calls == [(f"c{n}", f'{{"a":"}}{n}"}}', "completed") for n in range(3)]
    assert "".join(item["content"][0]["text"] for item in items if "content" in item) == "xx"


def test_a_call_streams_as_soon_as_the_one_before_it_is_whole():
    writer = accept()[1]
    [order] = writer.stages()
    writer.write(
        order.apply([Start(), CallOpened(0, "a", "f"), CallOpened(1, "b", "f"), CallArguments(1, '{"b"')])
    )
    assert events_in(writer.write(order.apply([CallArguments(0, "{}")])))[-1]["delta"] == '{"b"'


@pytest.mark.parametrize(("finish", "reason"), [("length", "max_output_tokens"), ("content_filter",) * 2])
def test_an_answer_that_was_stopped_is_incomplete(finish, reason):
    response = streamed(Text("a"), finish=finish)[-1]["response"]
    assert (response["status"], response["incomplete_details"]) == ("incomplete", {"reason": reason})
    assert response["output"][0]["status"] == "incomplete"


def test_only_the_call_that_was_cut_is_incomplete():
    calls = [
        CallOpened(0, "a", "f"),
        CallArguments(0, '{"x'),
        CallOpened(1, "b", "f"),
        CallArguments(1, "{}"),
    ]
    assert [item["status"] for item in output(*calls, finish="length")] == ["incomplete", "completed"]


def test_a_failure_has_both_shapes_of_error_and_closes_nothing():
    events = events_for("openai-compatible", chunk("Hal"))
    error, failed = events[-2:]
    assert kinds(events)[-3:] == ["output_text.delta", "error", "failed"]
    assert (
        error["code"] == error["error"]["code"] == failed["response"]["error"]["code"] == "upstream_truncated"
    )
    assert error["message"] == error["error"]["message"] and error["param"] is None
    assert failed["response"]["output"][0]["content"][0]["text"] == "Hal"


def test_a_failure_before_any_output_still_opens_the_response():
    assert kinds(events_in(accept()[1].fail(truncated("cut")))) == [
        "created",
        "in_progress",
        "error",
        "failed",
    ]


def test_text_that_waited_behind_a_call_goes_before_the_error():
    writer = accept()[1]
    [order] = writer.stages()
    writer.write(order.apply([Start(), CallOpened(0, "a", "f"), CallArguments(0, '{"x'), Text("Late")]))
    writer.write(order.flush())
    call, text = events_in(writer.fail(truncated("cut")))[-1]["response"]["output"]
    assert (call["status"], text["content"][0]["text"]) == ("incomplete", "Late")


def test_a_heartbeat_is_an_event_with_the_output_so_far():
    writer, deltas = accept()[1], answer(Text("a"), Text("b"))
    frames = [writer.heartbeat(), writer.write(deltas[:2]), writer.heartbeat(), writer.write(deltas[2:])]
    check_sequence(events := events_in(b"".join(frames)))
    [beat] = events_in(frames[2])
    assert beat["type"] == "response.in_progress"
    assert Response(**beat["response"]).output_text == "a"
    assert {event["response"]["model"] for event in events if "response" in event} == {"some-model"}


def test_a_signature_in_the_middle_of_a_text_does_not_split_the_message():
    [item] = output(Text('{"a"'), State({"signature": "s"}), Text(":1}"))
    assert item["content"][0]["text"] == '{"a":1}'


def test_state_without_reasoning_gets_an_item_before_its_call():
    thought, _ = output(State({"s": 1}), CallOpened(0, "a", "f"), CallArguments(0, "{}"), finish="tool_calls")
    assert (thought["type"], thought["summary"]) == ("reasoning", []) and thought["encrypted_content"]


def test_a_refusal_is_a_part_of_the_message():
    [item] = output(Text("Well"), Refusal("No"), Refusal("."))
    assert item["content"][1] == {"type": "refusal", "refusal": "No."}


def test_logprobs_go_with_their_text():
    events = streamed(Text("a"), Logprobs([TOKEN]), Text("é"), Text("b"))
    filled = [TOKEN | {"bytes": [0xC3, 0xA9]}]
    assert [event["logprobs"] for event in events if "delta" in event] == [[], filled, []]
    assert events[-1]["response"]["output"][0]["content"][0]["logprobs"] == filled


def test_a_citation_counts_from_the_start_of_its_own_part():
    late = Citation("https://a.test", "A", 0, 3)
    deltas = [Text("One"), Reasoning("Hm"), Text("Two"), Citation("https://b.test", "B", 4, 6), late]
    response = streamed(*deltas)[-1]["response"]
    assert response["output"][2]["content"][0]["annotations"] == [
        {"type": "url_citation", "url": "https://b.test", "title": "B", "start_index": 1, "end_index": 3}
    ]
    assert response["vendor_fields"]["annotations"][0]["url_citation"]["url"] == "https://a.test"


def test_an_image_is_an_item():
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}}
    [item] = output(VendorFields("delta", {"images": [image]}, is_output=True))
    assert (item["type"], item["result"], item["output_format"]) == ("image_generation_call", PNG, "png")


def test_what_the_api_has_no_place_for_is_in_vendor_fields():
    audio = [VendorFields("delta", {"audio": {"data": piece}}) for piece in ("AA", "BB")]
    extras = [
        VendorFields("chunk", {"service_tier": "flex", "provider": "x"}),
        VendorFields("choice", {"stop_sequence": "."}),
    ]
    response = streamed(Text("a"), *audio, *extras)[-1]["response"]
    own = response["vendor_fields"]
    assert (own["provider"], own["stop_sequence"], own["audio"]["data"]) == ("x", ".", "AABB")
    assert response["service_tier"] == "flex"


def test_usage_keeps_its_details():
    usage = Usage(30, 5, 35, {"cached_tokens": 20}, {"reasoning_tokens": 4}, {"cost": 0.1})
    response = json.loads(accept()[1].whole([Start(), Text("a"), Finish("stop"), usage, End()]))
    assert response["usage"] == {
        "input_tokens": 30,
        "input_tokens_details": {"cached_tokens": 20, "cache_write_tokens": 0},
        "output_tokens": 5,
        "output_tokens_details": {"reasoning_tokens": 4},
        "total_tokens": 35,
        "cost": 0.1,
    }


def test_a_flattened_call_gets_its_namespace_back():
    tools = [{"type": "namespace", "name": "maps", "description": "", "tools": [WEATHER]}]
    [call] = output(CallOpened(0, "a", "maps__get_weather"), CallArguments(0, "{}"), tools=tools)
    assert (call["namespace"], call["name"]) == ("maps", "get_weather")


@pytest.mark.parametrize(
    ("arguments", "text"), [(r'{"input":"a\nb"}', "a\nb"), ('{"patch":"a"}', "a"), ('{"a":1}', '{"a":1}')]
)
def test_a_wrapped_call_is_a_custom_call_again(arguments, text):
    pieces = [CallArguments(0, arguments[:5]), CallArguments(0, arguments[5:])]
    events = streamed(CallOpened(0, "a", "edit"), *pieces, tools=[{"type": "custom", "name": "edit"}])
    [call] = events[-1]["response"]["output"]
    assert (call["type"], call["call_id"], call["input"]) == ("custom_tool_call", "a", text)
    assert [event["delta"] for event in events if "delta" in event] == [text]


def test_the_sdk_runs_a_signed_tool_loop_through_the_gateway(upstream):
    thinking = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {"city": "Oslo"}}
    upstream.play(anthropic_message(anthropic_block(0, thinking), anthropic_block(1, use), stop="tool_use"))
    upstream.play(anthropic_stream(["It is ", "sunny."]))
    upstream.play(typed("error", error={"type": "invalid_request_error", "message": "No."}))
    config = f'[upstreams.claude]\nvendor = "anthropic"\nbase_url = "{upstream.url}"\napi_key = "key"'
    with Gateway(config) as gateway:
        history = [{"role": "user", "content": "Weather?"}]
        with gateway.openai.responses.stream(model="m", input=history, tools=[WEATHER]) as stream:
            first = stream.get_final_response()
        history += [*first.output, result_of(first.output[1].to_dict())]
        second = gateway.openai.responses.create(model="m", input=history, tools=[WEATHER])
        refused = gateway.http.post("/v1/responses", json={"model": "m", "input": "Hi", "stream": True})
    assert upstream.requests[1].json["messages"][1]["content"] == [thinking, use]
    assert (second.output_text, second.usage.total_tokens) == ("It is sunny.", 8)
    assert refused.status_code == 400 and "No." in refused.json()["error"]["message"]


def test_a_vendors_field_that_changes_its_type_has_its_last_value():
    body = chunk("a", novel="text") + chunk("b", novel=[{"kind": 1}]) + chunk(finish="stop") + DONE
    assert response_for("openai-compatible", body)["vendor_fields"]["novel"] == [{"kind": 1}]


def test_a_huge_field_of_the_request_is_not_repeated():
    body = chunk("a") + chunk(finish="stop") + DONE
    events = events_for("openai-compatible", body, instructions="x" * 2**22, metadata={"a": "b"})
    echoes = [event["response"] for event in events if "response" in event]
    assert [(echo["instructions"], echo["metadata"]) for echo in echoes] == [(None, {"a": "b"})] * 3
