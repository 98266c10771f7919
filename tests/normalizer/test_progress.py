"""What the relay and the client learn of an answer: its output so far, and the vendor's finish word."""

import json

import pytest

from adapters.errors import UpstreamError
from app.apis import APIS
from tests.support import gemini
from tests.support.aws import encode_frame
from tests.support.offline import pipeline_for, read
from tests.support.samples import DONE, HI, anthropic_block, anthropic_message, chunk, sse, typed


def frame(kind, **fields):
    return encode_frame({":event-type": kind}, json.dumps(fields).encode())


SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}
HOSTED = {"type": "web_search_call", "id": "ws_1"}
USE = {"toolUse": {"toolUseId": "t", "name": "nova_grounding", "type": "server_tool_use"}}
CODE = sse({"candidates": [{"content": {"parts": [{"executableCode": {"code": "1"}}]}}]})
# For each protocol, two events of a tool that the vendor runs itself.
TOOL_RUNS = {
    "anthropic": [
        typed("content_block_start", index=0, content_block=SEARCH),
        typed("content_block_delta", index=0, delta={"type": "input_json_delta", "partial_json": "{"}),
    ],
    "openai-responses": [
        typed("response.output_item.added", output_index=0, item=HOSTED),
        typed("response.web_search_call.searching", output_index=0, item_id="ws_1"),
    ],
    "bedrock": [
        frame("contentBlockStart", contentBlockIndex=0, start=USE),
        frame("contentBlockDelta", contentBlockIndex=0, delta={"toolUse": {"input": "{"}}),
    ],
    "gemini": [CODE, CODE],
    "dashscope": [sse({"output": {"choices": [], "tool_info": [{"tool": name}]}}) for name in "ab"],
    "openai-compatible": [chunk(executed_tools=[{"index": 0}])] * 2,
}


def fed(vendor, *events, api="chat"):
    pipeline = pipeline_for(vendor, api=api)
    for event in events:
        pipeline.feed(event)
    return pipeline.normalizer


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize("vendor", TOOL_RUNS)
def test_each_event_of_a_vendors_own_tool_is_output(vendor, api):
    for count in (1, 2):
        answer = fed(vendor, *TOOL_RUNS[vendor][:count], api=api)
        assert (answer.has_output, answer.has_run_tools, answer.is_plain_text) == (True, True, False)
        assert answer.last_output == count


@pytest.mark.parametrize(
    ("delta", "size"),
    [
        ({"reasoning_content": "Hm"}, 2),
        ({"refusal": "No."}, 3),
        ({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": '{"a"'}}]}, 4),
        ({"audio": {"data": "AA"}}, 0),
    ],
)
def test_output_is_measured_and_only_text_is_plain(delta, size):
    answer = fed("openai-compatible", chunk("Hello"))
    assert (answer.output_size, answer.is_plain_text) == (5, True)
    answer = fed("openai-compatible", chunk("Hello"), chunk(**delta))
    assert (answer.output_size, answer.is_plain_text, answer.has_run_tools) == (5 + size, False, False)


def test_the_word_is_that_of_the_reason_that_counts():
    answer = fed(
        "openai-compatible", chunk("a", "eos"), chunk(finish="max_tokens"), chunk(finish="stop"), DONE
    )
    assert (answer.finish_reason, answer.finish_word) == ("length", "max_tokens")


def writer_for(route):
    if "generatecontent" in route.lower():
        return gemini.accept(method=route.rpartition(":")[2])
    body = {"model": "m", "input": "Hi"} if "responses" in route else {"model": "m", "messages": HI}
    return APIS[route].accept(body | {"max_tokens": 9}, {}, "id")


@pytest.mark.parametrize("route", APIS)
@pytest.mark.parametrize("way", ["write", "whole"])
def test_the_vendors_finish_word_reaches_every_client(route, way):
    paused = anthropic_message(anthropic_block(0, {"type": "text", "text": "a"}), stop="pause_turn")
    for vendor, body, word in [
        ("anthropic", paused, b'"pause_turn"'),
        ("openai-compatible", chunk("a", "model_length") + DONE, b'"model_length"'),
    ]:
        request, writer = writer_for(route)
        assert getattr(writer, way)(read(vendor, body, api=request.api).deltas).count(word) == 1


def test_a_relays_own_word_for_the_finish_is_kept():
    ending = sse({"choices": [{"delta": {}, "finish_reason": "eos", "native_finish_reason": "STOP"}]})
    deltas = read("openai-compatible", chunk("a") + ending + DONE).deltas
    _, writer = writer_for("/v1/chat/completions")
    assert json.loads(writer.whole(deltas))["choices"][0]["native_finish_reason"] == "STOP"
    assert b'"STOP"' in (frames := writer.write(deltas))
    assert b"eos" not in frames


@pytest.mark.parametrize(
    "event", [chunk(reasoning=5), chunk(refusal=["no"]), chunk(reasoning="r", index=200)]
)
def test_prose_that_is_refused_leaves_the_text_before_it_fit_to_continue(event):
    pipeline = pipeline_for("openai-compatible")
    with pytest.raises(UpstreamError) as raised:
        pipeline.feed(chunk("a") + event)
    assert (raised.value.code, pipeline.normalizer.is_plain_text) == ("upstream_malformed", True)


def test_prose_is_measured_in_bytes():
    assert fed("openai-compatible", chunk("a你", reasoning="🌍")).output_size == 8
