"""What a client of /v1/messages gets. Anthropic's SDK is the judge."""

import json
import re

import anthropic
import httpx2
import pytest

from tests.doctor.streams import call_piece, every_protocol
from tests.support.messages import (
    accept,
    events_for,
    frames_for,
    invoked,
    message_for,
    result,
    text,
    turn,
    use,
)
from tests.support.offline import read
from tests.support.responses import events_in
from tests.support.samples import DONE, HI, anthropic_block, anthropic_message, chunk, sse, typed

STREAMS = every_protocol("Sunny", {"city": "Oslo"})
STOP = chunk(finish="stop") + DONE
NOVEL = {"novel": {"levels": [1, None, "短"]}}
CITATION = {"type": "web_search_result_location", "url": "https://a.example/", "encrypted_index": "aQ=="}


def arguments(piece):
    return {"type": "input_json_delta", "partial_json": piece}


def says(words, index=0):
    return anthropic_block(index, text(""), {"type": "text_delta", "text": words})


def by_the_sdk(frames):
    reply = httpx2.Response(200, headers={"content-type": "text/event-stream"}, content=frames)
    http = httpx2.Client(transport=httpx2.MockTransport(lambda _: reply))
    messages = anthropic.Anthropic(api_key="k", http_client=http).beta.messages
    with messages.stream(model="m", max_tokens=1, messages=HI) as stream:
        return stream.get_final_message().to_dict(mode="json", exclude_none=True, warnings=False)


USAGE = {"input_tokens": 3, "output_tokens": 1, "service_tier": "priority"}
OPENING = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude", "content": []}
OPENING |= {"stop_reason": None, "stop_sequence": None, "usage": USAGE, **NOVEL}
RICH = b"".join(
    [
        typed("message_start", message=OPENING),
        typed("novel_event", **NOVEL),
        anthropic_block(
            0,
            {"type": "thinking", "thinking": "", "signature": ""},
            {"type": "thinking_delta", "thinking": "Hm."},
            {"type": "thinking_delta", "thinking": "", "estimated_tokens": 50},
            {"type": "signature_delta", "signature": "c2ln"},
        ),
        anthropic_block(1, {"type": "redacted_thinking", "data": "c2VjcmV0"}),
        anthropic_block(
            2, use("srvtoolu_1", type="server_tool_use", input={}), arguments('{"query":"Oslo"}')
        ),
        anthropic_block(3, {"type": "novel_block", **NOVEL}, {"type": "novel_delta", **NOVEL}),
        anthropic_block(
            4,
            text("", **NOVEL),
            {"type": "citations_delta", "citation": CITATION},
            {"type": "text_delta", "text": "100% rain"},
        ),
        says("And more.", 5),
        anthropic_block(6, use("toolu_1", input={}, caller={"type": "direct"}), arguments('{"city":"Oslo"}')),
        anthropic_block(7, use("toolu_2", input={})),
        says("After the calls.", 8),
        typed(
            "message_delta",
            delta={"stop_reason": "tool_use", "stop_sequence": None},
            usage={"output_tokens": 9, "server_tool_use": {"web_search_requests": 1}},
            context_management={"applied_edits": []},
        ),
        typed("message_stop", **NOVEL),
    ]
)


@pytest.mark.parametrize(("vendor", "body"), [("anthropic", RICH), ("bedrock", invoked(RICH))], ids=range(2))
def test_claudes_events_pass_as_they_are_but_for_the_id(vendor, body):
    got, direct = events_for(vendor, body), events_in(RICH)
    assert got[0]["message"].pop("id") != direct[0]["message"].pop("id")
    assert got == direct


def test_claudes_unstreamed_message_is_what_its_events_add_up_to():
    whole = message_for("anthropic", RICH)
    assert whole.pop("stop_sequence") is None
    assert whole == by_the_sdk(RICH) | {"id": whole["id"]}


def test_a_whole_message_from_claude_becomes_the_same_stream():
    message = by_the_sdk(RICH)
    got = by_the_sdk(frames_for("anthropic", json.dumps(message).encode()))
    assert got == message | {"id": got["id"]}


@pytest.mark.parametrize("vendor", sorted(STREAMS.keys() - {"anthropic"}))
def test_every_other_protocol_gives_a_message_of_the_sdks_type(vendor):
    events_for(vendor, STREAMS[vendor])
    whole, streamed = message_for(vendor, STREAMS[vendor]), by_the_sdk(frames_for(vendor, STREAMS[vendor]))
    anthropic.types.Message.model_validate(whole)
    assert (whole["content"], whole["usage"]) == (streamed["content"], streamed["usage"])
    *_, said, call = whole["content"]
    assert (said, call["input"], whole["stop_reason"]) == (text("Sunny"), {"city": "Oslo"}, "tool_use")
    assert re.fullmatch(r"toolu_[\w-]+", call["id"], re.ASCII)


def test_interleaved_calls_come_as_blocks_in_turn():
    body = call_piece('{"a":', 0, "f", "x") + call_piece('{"b"', 1, "g", "y") + chunk("Wait.")
    body += call_piece(":2}", 1) + call_piece("1}", 0) + call_piece("", 2, "h", "z") + STOP
    events_for("openai", body)
    blocks = by_the_sdk(frames_for("openai", body))["content"]
    assert [block.get("input", block.get("text")) for block in blocks] == [{"a": 1}, {"b": 2}, "Wait.", {}]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (chunk("a") + STOP, "end_turn"),
        (chunk("a", "length") + DONE, "max_tokens"),
        (chunk("a", "content_filter") + DONE, "refusal"),
        (chunk(refusal="No.") + STOP, "refusal"),
        (call_piece('{"a":', 0, "f") + chunk(finish="tool_calls") + DONE, "max_tokens"),
    ],
    ids=range(5),
)
def test_stop_reasons(body, reason):
    assert events_for("openai", body)[-2]["delta"]["stop_reason"] == reason


@pytest.mark.parametrize("word", ["pause_turn", "stop_sequence", "server_timeout", "novel_reason"])
def test_claudes_own_stop_reason_stands(word):
    assert message_for("anthropic", anthropic_message(says("a"), stop=word))["stop_reason"] == word


def test_claudes_unfinished_call_does_not_end_as_tool_use():
    body = anthropic_message(anthropic_block(0, use(input={}), arguments('{"ci')), stop="tool_use")
    assert events_for("anthropic", body)[-2]["delta"]["stop_reason"] == "max_tokens"


def test_a_block_that_claude_withdraws_gives_its_index_to_the_next():
    half = anthropic_block(0, use(input={}), arguments('{"ci')).removesuffix(
        typed("content_block_stop", index=0)
    )
    again = anthropic_block(0, use("toolu_2", input={}), arguments('{"city":"Oslo"}'))
    body = anthropic_message(
        half, typed("content_block_stop", index=0, incomplete=True), again, stop="tool_use"
    )
    assert events_for("anthropic", body)[-2]["delta"]["stop_reason"] == "tool_use"
    assert message_for("anthropic", body)["content"] == [use("toolu_2")]


@pytest.mark.parametrize("vendor", STREAMS)
def test_a_cut_anywhere_is_an_error_that_closes_no_unfinished_call(vendor):
    body = STREAMS[vendor]
    for end in range(1, len(body), 7):
        if read(vendor, body[:end]).error:
            events = events_for(vendor, body[:end])
            assert events[-1]["error"]["code"].startswith("upstream_")
            pieces = [event.get("delta", {}).get("partial_json") for event in events]
            if any(pieces) and events[-2]["type"] == "content_block_stop":
                assert json.loads("".join(filter(None, pieces))) == {"city": "Oslo"}


def test_text_that_waits_behind_a_cut_call_does_not_close_it():
    events = events_for("openai", call_piece('{"a":', 0, "f") + chunk("Wait."))
    assert [event["type"] for event in events[-2:]] == ["content_block_delta", "error"]


def test_the_counts_of_input_add_up_to_the_prompt():
    usage = {"prompt_tokens": 100, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 60}}
    counted = message_for("openai", chunk("a") + sse({"choices": [], "usage": usage}) + STOP)["usage"]
    assert (counted["input_tokens"], counted["cache_read_input_tokens"], counted["output_tokens"]) == (
        40,
        60,
        7,
    )
    assert message_for("openai", chunk("a") + STOP)["usage"] == {"input_tokens": 0, "output_tokens": 0}


@pytest.mark.parametrize(("given", "is_kept"), [("toolu_2", True), ("toolu_1", False), ("f.get:0", False)])
def test_a_messages_vendors_id_stays_only_if_a_client_can_use_it(given, is_kept):
    history = [*HI, turn("assistant", use("toolu_1")), turn("user", result("toolu_1"))]
    body = anthropic_message(anthropic_block(0, use(given)), stop="tool_use")
    [call] = message_for("anthropic", body, messages=history)["content"]
    assert (call["id"] == given) == is_kept and re.fullmatch(r"[\w-]+", call["id"])


def test_an_answer_that_a_thread_will_name_keeps_claudes_id():
    assert message_for("anthropic", RICH, thread={"type": "create"})["id"] == "msg_1"


def test_a_count_of_withheld_thinking_is_output():
    opening, _, _ = RICH.partition(b"event: content_block_delta")
    count = {"type": "thinking_delta", "thinking": "", "estimated_tokens": 50}
    outcome = read("anthropic", opening + typed("content_block_delta", index=0, delta=count), api="messages")
    assert outcome.deltas[-1].is_output


def test_a_continuation_goes_on_in_the_open_block():
    cut = anthropic_message(says("One")).partition(b"event: content_block_stop")[0]
    first, second = (
        read("anthropic", body, api="messages").deltas for body in (cut, anthropic_message(says(" two")))
    )
    message = by_the_sdk(accept()[1].write(first + second[1:]))
    assert (message["content"], message["usage"]["input_tokens"]) == ([text("One two")], 3)


def test_an_event_cannot_name_a_frame_of_its_own_making():
    body = anthropic_message(says("a"), sse({"type": "x\ndata: {}\n\nevent: message_stop"}))
    assert len(events_for("anthropic", body)) == 6


def test_sources_and_a_vendors_own_fields_come_beside_the_ending():
    source = {"url": "https://a.example/", "title": "A", "start_index": 0, "end_index": 1}
    cited = [{"type": "url_citation", "url_citation": source}]
    assert (
        message_for("openai", chunk("a", annotations=cited) + STOP)["vendor_fields"]["annotations"] == cited
    )


def test_a_held_calls_unknown_fields_wait_for_its_block():
    opening = {"type": "tool_use", "id": "toolu_1", "name": "get_weather", "input": {}}
    body = anthropic_message(anthropic_block(0, opening, arguments('{"city"') | NOVEL, arguments(':"Oslo"}')))
    frames = accept()[1].write(read("anthropic", body, api="messages", hold="calls").deltas)
    assert by_the_sdk(frames)["content"] == [use()]
    assert [event["delta"] for event in events_in(frames) if "novel" in event.get("delta", ())] == [
        arguments("") | NOVEL
    ]
