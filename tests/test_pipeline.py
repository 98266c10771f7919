"""What a body turns out to be, and the faults that lie between the stages."""

import json

import pytest

from adapters.deltas import Text
from adapters.errors import GatewayError
from app.normalizer.pieces import PIECE
from tests.support.offline import Outcome, pipeline_for, read
from tests.support.samples import DONE, call, chat_stream, chunk, sse

ERROR = {"error": {"message": "No more room", "type": "server_error", "code": "full"}}


def chat(body, **how):
    whole = read("openai-compatible", body, **how)
    assert read("openai-compatible", body, range(len(body)), **how) == whole
    return whole


def escaped(text):
    return b"data: %b\n\n" % json.dumps({"choices": [{"delta": {"content": text}}]}).encode()


def test_one_bom_and_blank_lines_may_open_a_stream():
    outcome = chat(b"\xef\xbb\xbf\r\n\n" + chat_stream(["\ufeffa"]))
    assert (outcome.text, outcome.repairs) == ("\ufeffa", {})


def test_a_whole_json_answer_becomes_a_stream():
    body = json.dumps({"choices": [{"message": {"content": "你好"}, "finish_reason": "length"}]}, indent=2)
    outcome = chat(body.encode())
    assert (outcome.text, outcome.finish, outcome.repairs) == ("你好", "length", {})


@pytest.mark.parametrize("before", [b"", chunk("a")])
@pytest.mark.parametrize(
    "failure",
    [
        sse(ERROR),
        sse(ERROR["error"], "error"),
        json.dumps(ERROR, indent=2).encode(),
        b"error: No more room\n\n",
    ],
)
def test_an_error_under_200_is_an_error_after_the_text_before_it(before, failure):
    outcome = chat(before + failure + b"\n" + DONE)
    assert (outcome.text, outcome.finish) == ("a" if before else "", None)
    assert outcome.error.message == "No more room"


def test_an_html_page_is_named_by_its_title():
    outcome = chat(b"<!doctype html><title>Sign in &amp; wait</title>")
    assert outcome.code == "upstream_malformed"
    assert "'Sign in & wait'" in outcome.error.message


@pytest.mark.parametrize("fault", [b'data: {"choices":[}\n\n', b"data: hello\n\n", sse({"choices": [7]})])
def test_what_cannot_be_read_is_never_skipped(fault):
    outcome = chat(chunk("a") + fault + chat_stream(["b"]))
    assert (outcome.text, outcome.code) == ("a", "upstream_malformed")


def test_a_well_formed_event_of_an_unknown_type_is_skipped():
    outcome = chat(b"event: ping\ndata: 12:00\n\n" + sse({"type": "progress"}) + chat_stream(["a"]))
    assert (outcome.text, outcome.code) == ("a", None)


@pytest.mark.parametrize(
    ("pieces", "text", "repair"),
    [
        (["a\ud83c", "\udf0db"], "a🌍b", "split_surrogate_pair"),
        (["a\ud83c", "b"], "a\ufffdb", "lone_surrogate"),
        (["\udf0d"], "\ufffd", "lone_surrogate"),
        (["a\ud83c"], "a\ufffd", "lone_surrogate"),
    ],
)
@pytest.mark.parametrize("end", [DONE, b""])
def test_surrogates_are_joined_or_replaced(pieces, text, repair, end):
    outcome = chat(b"".join(map(escaped, pieces)) + chunk(finish="stop") + end)
    assert (outcome.text, outcome.repairs, outcome.finish) == (text, {repair: 1}, "stop")


@pytest.mark.parametrize(
    ("body", "status", "message", "code"),
    [
        (json.dumps(ERROR), 503, "No more room", "full"),
        (json.dumps([ERROR]), 429, "No more room", "full"),
        ('event:error\ndata:{"code":"Bad","message":"No"}\n\n', 400, "No", "Bad"),
        ('{"detail":"No"}', 422, "No", None),
        ("Try later", 503, "status 503 with the text 'Try later'", None),
        ("", 401, "status 401 with an empty body", None),
    ],
)
def test_an_error_status_keeps_its_message_and_code(body, status, message, code):
    error = chat(body.encode(), status=status).error
    assert (error.status, error.message, error.code) == (status, message, code)
    assert error.transient == (status in (429, 503))


@pytest.mark.parametrize(
    ("message", "is_too_long"),
    [
        ("prompt is too long: 250000 tokens > 200000 maximum", True),
        ("This model's maximum context length is 8192 tokens.", True),
        ("The input token count (2000000) exceeds the maximum number of tokens allowed", True),
        ("Input is too long for requested model.", True),
        ("Range of input length should be [1, 30720]", True),
        ("Too many tokens, please wait before trying again.", False),
        ("tool name is too long", False),
    ],
)
def test_a_prompt_that_is_too_long_has_one_code(message, is_too_long):
    error = read("openai-compatible", json.dumps({"message": message}).encode(), status=400).error
    assert (error.code == "context_length_exceeded") == is_too_long


def test_a_reply_past_its_limit_ends_after_the_text_within_it():
    outcome = chat(chat_stream(["a", "b", "c"]), max_response_bytes=2 * len(chunk("a")) + 5)
    assert (outcome.text, outcome.code) == ("ab", "upstream_response_too_large")


def test_deep_nesting_is_an_error_and_not_a_crash():
    assert read("openai-compatible", b'data: {"a":' + b"[" * 100_000 + b"\n\n").code == "upstream_malformed"


def test_what_google_says_only_in_an_errors_details():
    def error(status, detail):
        body = json.dumps({"error": {"message": "No", "details": [{"@type": "other"}, detail]}})
        return read("openai-compatible", body.encode(), status=status).error

    assert error(400, {}).blames_request and not error(400, {"reason": "API_KEY_INVALID"}).blames_request
    assert error(429, {"retryDelay": "37.2s"}).headers == {"retry-after": "38"}


@pytest.mark.parametrize("line_end", [b"\n\n", b""], ids=["when fed", "when closed"])
def test_a_line_of_many_events_is_read_in_turns(line_end):
    pipeline, turns = pipeline_for("openai-compatible"), []
    pipeline.events_per_turn = 2
    pipeline.feed(chat_stream("abcde").replace(b"\n", b"") + line_end)
    if not line_end:
        pipeline.close()
    while pipeline.backlog:
        turns.append("".join(delta.text for delta in pipeline.take() if isinstance(delta, Text)))
        pipeline.resume()
    assert turns == ["ab", "cd", "e"] and pipeline.normalizer.is_ended


@pytest.mark.parametrize(("status", "kind"), [(401, "authentication_error"), (429, "rate_limit_error")])
def test_an_error_without_a_type_gets_that_of_its_status(status, kind):
    assert chat(b'{"message": "No."}', status=status).error.kind == kind


@pytest.mark.parametrize("ending", [DONE, b"", b"data: {nonsense}\n\n"])
def test_a_huge_event_comes_out_in_turns_and_as_it_would_at_once(ending):
    text, arguments = "é" * (3 * PIECE + 1), json.dumps({"text": "x" * 2 * PIECE})
    body = chunk(text, "tool_calls", tool_calls=[{"index": 0, **call("a", arguments)}]) + ending
    pipeline, deltas, turns, error = pipeline_for("openai-compatible"), [], 0, None
    pipeline.events_per_turn = 500
    try:
        pipeline.feed(body)
        while pipeline.backlog and not pipeline.is_ended:
            deltas, turns = deltas + (taken := pipeline.take()), turns + 1
            assert sum(len(getattr(delta, "text", "")) for delta in taken) <= PIECE + 1
            pipeline.resume()
        pipeline.close()
    except GatewayError as failure:
        error = failure.code
    got, at_once = Outcome(deltas + pipeline.take(), {}, None, error), read("openai-compatible", body)
    assert turns >= 6 and (got.text, got.calls) == (text, [("get_weather", arguments)])
    assert (got.finish, got.code) == (at_once.finish, at_once.code)


def test_the_text_of_a_huge_event_comes_before_its_fault():
    pipeline = pipeline_for("openai-compatible")
    pipeline.events_per_turn = 500
    pipeline.feed(chunk("x" * 2 * PIECE, "error"))
    with pytest.raises(GatewayError):
        while pipeline.backlog:
            pipeline.resume()
    assert Outcome(pipeline.take(), {}, None, None).text == "x" * 2 * PIECE
