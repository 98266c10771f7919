"""Retries, errors and disconnects, over real sockets and as the official SDK sees them."""

import gzip
import json
import threading
import zlib

import openai
import pytest

from app.relay.reading import EVENTS_PER_TURN
from tests.support.samples import DONE, HI, chat_stream, chunk, sse
from tests.support.upstream import CUT, FOR_EVER

STOP = chunk(finish="stop")
ROUTE = "/v1/chat/completions"


def ask(gateway, upstream_name, **fields):
    model = f"{upstream_name}/m"
    return gateway.openai.chat.completions.create(model=model, messages=HI, **{"stream": True, **fields})


def text_and_error(gateway, upstream_name):
    pieces = []
    try:
        for event in ask(gateway, upstream_name):
            pieces += [choice.delta.content or "" for choice in event.choices]
    except openai.APIError as error:
        return "".join(pieces), error.code
    return "".join(pieces), None


def raw_stream(gateway, upstream_name):
    return gateway.http.stream(
        "POST", ROUTE, json={"model": f"{upstream_name}/m", "messages": HI, "stream": True}
    )


def refusal(gateway, upstream_name, **fields):
    with pytest.raises(openai.APIStatusError) as failure:
        ask(gateway, upstream_name, **fields)
    return failure.value


def error_body(message, code=None):
    return json.dumps({"error": {"message": message, "code": code}}).encode()


@pytest.mark.parametrize(
    ("ending", "code"),
    [([STOP + DONE], None), ([b"\n", CUT], "upstream_truncated"), ([CUT], "upstream_truncated")],
)
def test_more_events_in_a_line_than_one_turn_takes_all_arrive(gateway, upstream, ending, code):
    words = [f"{number} " for number in range(EVENTS_PER_TURN + 100)]
    upstream.play(b"".join(chunk(word).rstrip() for word in words), *ending)
    assert text_and_error(gateway, "plain") == ("".join(words), code)


def test_an_error_keeps_its_status_when_its_body_cannot_be_unpacked(gateway, upstream):
    upstream.play(b"\x0b\x02\x80", status=429, headers={"content-encoding": "br"})
    assert refusal(gateway, "plain").status_code == 429


def test_text_is_forwarded_before_the_next_event_comes(gateway, upstream):
    go_on = threading.Event()
    upstream.play(chunk("first"), go_on, chat_stream([" second"]))
    deltas = (event.choices[0].delta.content for event in ask(gateway, "plain"))
    assert next(filter(None, deltas)) == "first"
    go_on.set()
    assert list(deltas) == [" second", None]


def test_a_client_without_stream_gets_one_body_or_an_error_status(gateway, upstream):
    upstream.play(chat_stream("ab"))
    upstream.play(chunk("a"), CUT)
    assert ask(gateway, "plain", stream=False).choices[0].message.content == "ab"
    error = refusal(gateway, "plain", stream=False)
    assert (error.status_code, error.code) == (502, "upstream_truncated")


def test_the_text_just_before_a_cut_arrives_and_is_not_asked_for_again(gateway, upstream):
    upstream.play(chunk("a") * 500, CUT)
    assert text_and_error(gateway, "retrying") == ("a" * 500, "upstream_truncated")
    assert len(upstream.requests) == 1


def test_a_long_retry_after_goes_to_the_client(gateway, upstream):
    upstream.play(error_body("Slow down"), status=429, headers={"retry-after": "90"})
    headers = refusal(gateway, "retrying").response.headers
    assert (headers["retry-after"], headers.get("x-should-retry"), len(upstream.requests)) == ("90", None, 1)


def test_a_refused_vendor_key_names_the_upstream_and_not_the_key(gateway, upstream):
    upstream.play(error_body("Wrong key sk-the-teams-own-key", "invalid_api_key"), status=401)
    error = refusal(gateway, "retrying")
    assert (error.status_code, error.code, len(upstream.requests)) == (401, "invalid_api_key", 1)
    assert error.body["message"] == (
        "upstream `retrying`: the vendor refused the operator's vendor key. "
        "Your key for this gateway is not the cause. The vendor says: Wrong key [redacted]"
    )


def test_an_upstream_that_does_not_listen(gateway):
    error = refusal(gateway, "down")
    assert (error.status_code, error.code) == (502, "upstream_unreachable")


def test_a_redirect_is_not_followed(gateway, upstream):
    upstream.play(status=307, headers={"location": f"{upstream.url}/elsewhere"})
    assert "redirect" in refusal(gateway, "plain").message
    assert len(upstream.requests) == 1


def test_a_client_that_leaves_closes_the_upstream(gateway, upstream):
    upstream.play(chunk("a"), FOR_EVER)
    with raw_stream(gateway, "plain") as response:
        next(response.iter_lines())
    assert upstream.requests[0].was_left.wait(10)


def test_a_compressed_stream_is_read_and_a_bomb_meets_the_limit(gateway, upstream):
    packer = zlib.compressobj(wbits=31)
    bomb = packer.compress(chunk("a") + b": .\n" * 1_000_000) + packer.flush()
    for body in (gzip.compress(chat_stream("你好")), bomb):
        upstream.play(body[:20], body[20:], headers={"content-encoding": "gzip"})
    assert text_and_error(gateway, "small") == ("你好", None)
    assert text_and_error(gateway, "small") == ("a", "upstream_response_too_large")


def test_an_endless_event_meets_its_limit(gateway, upstream):
    upstream.play(chunk("a"), b"data: " + b"x" * 2000, FOR_EVER)
    assert text_and_error(gateway, "small") == ("a", "upstream_event_too_large")


def test_one_log_line_tells_all_but_the_words(gateway, upstream):
    usage = sse({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}})
    upstream.play(b"data: " + chunk("private"), STOP, usage, DONE, headers={"x-request-id": "theirs"})
    answer = ask(gateway, "plain", stream=False, parallel_tool_calls=False)
    line = gateway.log_line(answer._request_id)
    assert (
        line.items()
        >= {
            "route": ROUTE,
            "model": "plain/m",
            "answered_model": "m",
            "upstream": "plain",
            "upstream_request_id": "theirs",
            "attempts": 1,
            "status": 200,
            "content_type": "text/event-stream",
            "finish_reason": "stop",
            "prompt_tokens": 3,
            "completion_tokens": 4,
            "last_event": "[DONE]",
            "repairs": {"doubled_prefix": 1},
            "dropped": ["parallel_tool_calls"],
        }.items()
    )
    assert line.keys() >= {"time", "duration", "first_output", "network_silence", "content_silence"}
    assert "private" not in gateway.log and "teams-own" not in gateway.log


@pytest.mark.parametrize(
    ("path", "body", "status", "code"),
    [
        (ROUTE, b'{"model": ', 400, "invalid_json"),
        (ROUTE, b"[" * 100_000, 400, "invalid_json"),
        (ROUTE, b'{"model": "plain/m"}', 400, "invalid_request"),
        (ROUTE, json.dumps({"model": "nobody/m", "messages": HI}).encode(), 404, "model_not_found"),
        (ROUTE, b" " * 1_000_001, 413, "request_too_large"),
        ("/v1/v1/chat/completions", b"{}", 404, "unknown_url"),
    ],
    ids=["broken", "nested", "no messages", "model", "large", "path"],
)
def test_a_bad_request_gets_openais_error_shape(gateway, path, body, status, code):
    response = gateway.http.post(path, content=body, headers={"content-type": "application/json"})
    error = response.json()["error"]
    assert (response.status_code, error["code"], list(error)) == (
        status,
        code,
        ["message", "type", "param", "code"],
    )
