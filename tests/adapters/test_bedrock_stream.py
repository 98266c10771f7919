import json

import pytest

from adapters.bedrock.tools import ANSWER_TOOL
from adapters.deltas import Citation, VendorFields
from tests.support.aws import encode_frame
from tests.support.offline import build, read
from tests.support.properties import check_protocol
from tests.support.samples import HI, WEATHER, result

USAGE = {"inputTokens": 3, "outputTokens": 5, "totalTokens": 8}


def frame(kind, **fields):
    payload = json.dumps(fields | {"p": "abc"}, ensure_ascii=False).encode()
    return encode_frame({":event-type": kind, ":message-type": "event"}, payload)


def block(index, *deltas, start=None):
    frames = [frame("contentBlockStart", contentBlockIndex=index, start=start)] if start else []
    frames += [frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas]
    return b"".join(frames) + frame("contentBlockStop", contentBlockIndex=index)


def tool_block(index, *pieces, name="get_weather", **fields):
    start = {"toolUse": {"toolUseId": f"t{index}", "name": name, **fields}}
    return block(index, *({"toolUse": {"input": piece}} for piece in pieces), start=start)


def reasoning_block(index, *pieces):
    return block(index, *({"reasoningContent": piece} for piece in pieces))


def message(*blocks, stop="end_turn", **metadata):
    closing = frame("messageStop", stopReason=stop) + frame("metadata", **{"usage": USAGE} | metadata)
    return b"".join([frame("messageStart", role="assistant"), *blocks, closing])


def extras(answer, name):
    return [entry for extra in answer.of(VendorFields) for entry in extra.fields.get(name, ())]


HELLO = block(0, {"text": "Hi"})


def test_any_text_survives_any_cuts():
    check_protocol("bedrock", lambda words: message(block(0, *({"text": word} for word in words))))


@pytest.mark.parametrize(
    ("word", "finish", "code"),
    [
        ("stop_sequence", "stop", None),
        ("model_context_window_exceeded", "length", None),
        ("guardrail_intervened", "content_filter", None),
        ("malformed_tool_use", None, "malformed_tool_use"),
    ],
)
def test_stop_reasons_are_translated(word, finish, code):
    answer = read("bedrock", message(HELLO, stop=word))
    assert (answer.text, answer.finish, answer.code) == ("Hi", finish, code)


def test_only_message_stop_finishes_an_answer():
    assert (
        read("bedrock", HELLO + frame("messageStop", stopReason="end_turn"), is_clean=False).finish == "stop"
    )
    assert read("bedrock", HELLO + frame("metadata", usage=USAGE)).code == "upstream_truncated"


def test_cached_tokens_count_as_prompt_and_the_trace_is_passed_on():
    usage = USAGE | {"cacheReadInputTokens": 10, "cacheWriteInputTokens": 20}
    answer = read("bedrock", message(HELLO, frame("newKind"), usage=usage, trace={"guardrail": {}}))
    assert (answer.usage.prompt_tokens, answer.usage.total_tokens) == (33, 38)
    assert answer.usage.prompt_details == {"cached_tokens": 10, "cache_write_tokens": 20}
    assert answer.of(VendorFields) == [VendorFields("chunk", {"trace": {"guardrail": {}}})]


def test_signed_blocks_come_back_on_the_next_turn():
    stream = message(
        reasoning_block(0, {"text": "H"}, {"text": "m."}, {"signature": "c2ln"}),
        reasoning_block(1, {"redactedContent": "YQ=="}, {"redactedContent": "Yg=="}),
        tool_block(2, '{"city":', '"Oslo"}'),
        tool_block(3, ""),
        stop="tool_use",
    )
    answer = read("bedrock", stream)
    assert (answer.reasoning, answer.finish) == ("Hm.", "tool_calls")
    assert answer.calls == [("get_weather", '{"city":"Oslo"}'), ("get_weather", "{}")]
    history = [*HI, answer.message, *map(result, answer.call_ids)]
    turn = build("bedrock", "anthropic.claude-sonnet-5", messages=history, tools=[WEATHER]).body["messages"][
        1
    ]
    assert turn["content"][:2] == [
        {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": "c2ln"}}},
        {"reasoningContent": {"redactedContent": "YWI="}},
    ]
    assert [entry["toolUse"]["toolUseId"] for entry in turn["content"][2:]] == ["t2", "t3"]


def test_unsigned_reasoning_does_not_ride_in_the_id():
    assert read("bedrock", message(reasoning_block(0, {"text": "Hm."}), tool_block(1, "{}"))).call_ids == [
        "t1"
    ]


def test_a_tool_that_bedrock_ran_is_not_a_call():
    ran = tool_block(0, '{"q":', "1}", name="nova_grounding", type="server_tool_use")
    found = block(1, {"toolResult": [{"text": "2"}]}, start={"toolResult": {"toolUseId": "t0"}})
    answer = read("bedrock", message(ran, found, block(2, {"text": "Two"})))
    assert (answer.text, answer.calls, answer.finish) == ("Two", [], "stop")
    use, outcome = extras(answer, "vendor_blocks")
    assert (use["toolUse"]["input"], outcome["toolResult"]["content"]) == ({"q": 1}, [{"text": "2"}])


def test_a_citation_is_for_the_text_of_its_block_or_else_of_the_one_before():
    page = {"title": "facts", "location": {"documentPage": {"start": 1}}}
    web = {"location": {"web": {"url": "https://example.com"}}}
    cited = block(1, {"citation": page}, {"text": " the"}, {"text": "re"})
    answer = read("bedrock", message(HELLO, cited, block(2, {"text": "!"}), block(3, {"citation": web})))
    assert [(entry["start_index"], entry["end_index"]) for entry in extras(answer, "citations")] == [
        (2, 8),
        (8, 9),
    ]
    assert answer.of(Citation) == [Citation("https://example.com", "", 8, 9)]


def test_an_image_is_joined_from_its_pieces():
    pieces = ({"image": {"source": {"bytes": data}}} for data in ("YQ==", "Yg=="))
    answer = read("bedrock", message(block(0, *pieces, start={"image": {"format": "png"}})))
    assert extras(answer, "images") == [
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,YWI="}}
    ]


@pytest.mark.parametrize(("pieces", "text"), [(('{"a":', "1}"), '{"a":1}'), (("",), "{}")])
def test_the_input_of_the_answer_tool_is_the_answers_text(pieces, text):
    again = tool_block(1, '{"b":2}', name=ANSWER_TOOL)
    answer = read("bedrock", message(tool_block(0, *pieces, name=ANSWER_TOOL), again, stop="tool_use"))
    assert (answer.text, answer.calls, answer.finish) == (text, [], "stop")
    assert extras(answer, "vendor_blocks")[0]["toolUse"]["input"] == {"b": 2}


def test_a_whole_answer_in_place_of_a_stream_reads_the_same():
    web = {"location": {"web": {"url": "https://example.com"}}}
    signed = {"text": "Hm.", "signature": "c2ln"}
    content = [
        {"reasoningContent": {"reasoningText": signed}},
        {"citationsContent": {"content": [{"text": "Hi"}], "citations": [web]}},
        {"toolUse": {"toolUseId": "t2", "name": "get_weather", "input": {"city": "Oslo"}}},
    ]
    whole = {"output": {"message": {"content": content}}, "stopReason": "tool_use", "usage": USAGE}
    blocks = (
        reasoning_block(0, signed),
        block(1, {"text": "Hi"}, {"citation": web}),
        tool_block(2, '{"city":"Oslo"}'),
    )
    answer = read("bedrock", json.dumps(whole).encode())
    assert answer.finish == "tool_calls"
    assert answer.deltas == read("bedrock", message(*blocks, stop="tool_use")).deltas


@pytest.mark.parametrize(
    ("kind", "status"),
    [("throttlingException", 429), ("validationException", 400), ("modelStreamErrorException", 502)],
)
def test_an_exception_keeps_its_name_and_the_text_before_it(kind, status):
    failure = encode_frame({":message-type": "exception", ":exception-type": kind}, b'{"message":"No."}')
    for last in (failure, frame(kind, message="No.")):
        answer = read("bedrock", HELLO + last)
        assert (answer.text, answer.code, answer.error.status, answer.error.message) == (
            "Hi",
            kind,
            status,
            "No.",
        )


def test_an_error_object_under_200_is_an_error():
    answer = read("bedrock", b'{"Output":{"__type":"UnknownOperationException"}}')
    assert "UnknownOperationException" in answer.error.message


def test_arguments_of_a_call_that_never_began_are_malformed():
    assert read("bedrock", message(block(0, {"toolUse": {"input": "{}"}}))).code == "upstream_malformed"
