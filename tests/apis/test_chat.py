"""The chat route's reader and writer, judged by the OpenAI SDK's own accumulator."""

import json

import pytest
from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletion, ChatCompletionChunk

from adapters.errors import RequestError, malformed, truncated
from adapters.json_values import load
from app.apis import chat
from tests.support.offline import build, read
from tests.support.samples import DONE, HI, WEATHER, anthropic_stream, call, chat_stream, chunk, result, sse

STOP = chunk(finish="stop")


def writer(**fields):
    return chat.ChatApi().accept({"model": "asked", "messages": HI, **fields}, {}, "id")[1]


def chunks_of(frames):
    *frames, rest = frames.decode().split("\n\n")
    assert rest == "" and all(frame.startswith("data: ") and len(frame.splitlines()) == 1 for frame in frames)
    return [json.loads(frame[6:]) for frame in frames if frame != "data: [DONE]"]


def both_ways(body, vendor="openai-compatible"):
    """The answer as the SDK puts the stream together, and as a client without `stream` gets it."""
    deltas, state = read(vendor, body).deltas, ChatCompletionStreamState()
    for fields in chunks_of(writer(stream_options={"include_usage": True}).write(deltas)):
        state.handle_chunk(ChatCompletionChunk.model_validate(fields))
    return state.current_completion_snapshot, ChatCompletion.model_validate_json(writer().whole(deltas))


def test_the_order_of_a_stream():
    frames = writer(stream_options={"include_usage": True}).write(
        read("anthropic", anthropic_stream("ab")).deltas
    )
    *chunks, last = chunks_of(frames)
    assert [(c["choices"][0]["delta"], c["choices"][0]["finish_reason"]) for c in chunks] == [
        ({"role": "assistant"}, None),
        ({"content": "a"}, None),
        ({"content": "b"}, None),
        ({}, "stop"),
    ]
    assert (last["choices"], last["usage"]["total_tokens"]) == ([], 8)
    assert {(c["id"], c["model"], c["created"]) for c in chunks} == {("msg_1", "claude", last["created"])}
    assert frames.endswith(DONE)


def test_usage_is_sent_only_if_it_was_asked_for():
    assert b"usage" not in writer().write(read("anthropic", anthropic_stream("a")).deltas)


def test_unicode_line_ends_are_escaped():
    for answer in both_ways(chat_stream(["a\u2028b\u2029c\x85é"])):
        assert answer.choices[0].message.content == "a\u2028b\u2029c\x85é"


def test_a_first_heartbeat_settles_the_role_and_the_names():
    own = writer()
    chunks = chunks_of(own.heartbeat() + own.heartbeat() + own.write(read("openai", chat_stream("a")).deltas))
    assert [c["choices"][0]["delta"] for c in chunks] == [{"role": "assistant"}, {}, {"content": "a"}, {}]
    assert {(c["id"], c["model"]) for c in chunks} == {("chatcmpl-id", "asked")}


def test_a_failure_is_one_last_frame():
    own = writer()
    frames = own.write(read("openai", chunk("a")).deltas) + own.fail(truncated("cut"))
    error = {"message": "cut. Try your request again.", "type": "server_error", "code": "upstream_truncated"}
    assert chunks_of(frames)[-1] == {"error": error | {"param": None}}
    assert b"[DONE]" not in frames and b'"stop"' not in frames


def test_a_failure_that_would_come_again_does_not_ask_for_a_retry():
    [frame] = chunks_of(writer().fail(malformed("odd")))
    assert (frame["error"]["message"], frame["error"]["type"]) == ("odd", "upstream_error")


def test_calls_and_several_choices():
    pieces = [{"index": 3, **call("x", '{"city"')}], [{"index": 3, **call("x", ':"Oslo"}')}]
    body = chunk("b", index=1) + b"".join(chunk(tool_calls=piece) for piece in pieces)
    for answer in both_ways(body + STOP + chunk(finish="length", index=1) + DONE):
        first, second = answer.choices
        [made] = first.message.tool_calls
        assert (made.id, made.function.name, made.function.arguments) == (
            "x",
            "get_weather",
            '{"city":"Oslo"}',
        )
        assert (first.finish_reason, second.finish_reason, second.message.content) == (
            "tool_calls",
            "length",
            "b",
        )


def test_nothing_else_of_the_answer_is_lost():
    def logprobs(token):
        choice = {"delta": {"content": token}, "logprobs": {"content": [{"token": token, "logprob": -1}]}}
        return sse({"choices": [choice], "system_fingerprint": "fp"})

    def cites(url):
        return chunk(
            annotations=[{"type": "url_citation", "url_citation": {"url": url}}], sources=[{"url": url}]
        )

    body = (
        chunk(reasoning="r") + logprobs("a") + cites("u") + logprobs("b") + cites("v") + chunk(refusal="no")
    )
    for answer in both_ways(body + STOP + DONE):
        [choice] = answer.choices
        message = choice.message.model_dump()
        assert (message["reasoning_content"], message["refusal"], answer.system_fingerprint) == (
            "r",
            "no",
            "fp",
        )
        assert [entry.token for entry in choice.logprobs.content] == ["a", "b"]
        assert [entry["url_citation"]["url"] for entry in message["annotations"]] == ["u", "v"]
        assert message["sources"] == [{"url": "u"}, {"url": "v"}]


@pytest.mark.parametrize("vendor", ["openai", "anthropic"])
def test_what_sdks_add_to_a_history_changes_nothing_upstream(vendor):
    plain = {"role": "assistant", "tool_calls": [call("a")]}
    dressed = plain | {"content": None, "parsed": {}, "refusal": None, "annotations": [], "audio": None}
    dressed["tool_calls"] = [call("a") | {"index": 0}]
    dressed["tool_calls"][0]["function"]["parsed_arguments"] = {"city": "Oslo"}
    first, second = (
        build(vendor, messages=[*HI, asked, result("a")], seed=None) for asked in (plain, dressed)
    )
    assert first == second


def test_half_an_emoji_in_a_request_becomes_a_replacement_character():
    assert load(rb'{"a": ["x\ud83c", "\ud83c\udf0d"]}') == {"a": ["x\ufffd", "🌍"]}


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        ({"messages": []}, "messages"),
        ({"model": None}, "model"),
        ({"stream": "yes"}, "stream"),
        ({"messages": [{"role": "wizard", "content": "Hi"}]}, "messages[0].role"),
        ({"messages": [*HI, {"role": "tool", "content": "ok"}]}, "messages[1].tool_call_id"),
        ({"messages": [{"role": "user", "content": [{"type": "text"}]}]}, "messages[0].content[0].text"),
        ({"tools": [WEATHER, {"type": "function", "function": {}}]}, "tools[1].function.name"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"response_format": {"type": "xml"}}, "response_format"),
        ({"vendor_params": {"model": "another"}}, "vendor_params"),
    ],
)
def test_a_bad_request_names_its_field(fields, param):
    with pytest.raises(RequestError) as refusal:
        writer(**fields)
    assert refusal.value.param == param and param in refusal.value.message


def test_prose_that_is_written_together_gives_the_frames_that_it_gives_piece_by_piece():
    events = [
        *(chunk(reasoning=text) for text in ("r\n", "s")),
        *map(chunk, ("a\n\n", "\u2028", '"')),
        chunk("b", own="rides"),
        chunk("c"),
        chunk("d", "stop", index=1),
        chunk(reasoning="t"),
        chunk("e"),
    ]
    deltas = read(
        "openai-compatible", sse({"created": 7, "choices": []}) + b"".join(events) + STOP + DONE
    ).deltas
    one_by_one, frames = writer(), writer().write(deltas)
    assert frames == b"".join(one_by_one.write([delta]) for delta in deltas)
    assert {"own": "rides", "content": "b"} in [each["choices"][0]["delta"] for each in chunks_of(frames)]
