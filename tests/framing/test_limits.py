"""The limit on nesting, and that no text of an upstream is shortened before it can be redacted."""

import pytest

from adapters.json_values import MAX_NESTING, load
from app.apis import APIS
from app.framing.json_scanner import MAX_DEPTH
from tests.support.offline import read
from tests.support.responses import whole_response
from tests.support.samples import DONE, HI, chunk, sse

KEY = "sk-" + "k" * 40


def nested(levels):
    return b'{"a":' * levels + b"1" + b"}" * levels


def deep_stream(levels):
    return (
        chunk("a") + b'data: {"choices":[],"own":%b}\n\n' % nested(levels - 1) + chunk(finish="stop") + DONE
    )


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("levels", [MAX_DEPTH + 1, 500, 970, 100_000])
def test_an_event_that_is_nested_too_deep_is_malformed(levels, strict):
    outcome = read("openai-compatible", deep_stream(levels), strict=strict)
    assert (outcome.text, outcome.code) == ("a", "upstream_malformed")
    assert f"more than {MAX_DEPTH} levels" in outcome.error.message
    assert f"more than {MAX_DEPTH} levels" in read("ollama", nested(levels) + b"\n").error.message


def test_an_event_at_the_limit_reaches_the_client():
    deltas = read("openai-compatible", deep_stream(MAX_DEPTH)).deltas
    _, writer = APIS["/v1/chat/completions"].accept({"model": "m", "messages": HI}, {}, "id")
    assert nested(MAX_DEPTH - 1) in writer.whole(deltas)


def test_brackets_in_text_and_side_by_side_are_no_nesting():
    outcome = read("openai-compatible", chunk("[{" * 1000, "stop", own=[[]] * 1000) + DONE)
    assert (outcome.text, outcome.finish) == ("[{" * 1000, "stop")


@pytest.mark.parametrize("levels", [500, 970])
def test_an_error_body_that_is_nested_too_deep_keeps_its_status(levels):
    assert read("openai-compatible", b'{"error":%b}' % nested(levels), status=429).error.status == 429


def test_a_request_may_be_nested_up_to_its_limit():
    assert load(nested(MAX_NESTING))
    with pytest.raises(ValueError, match=f"more than {MAX_NESTING} levels"):
        load(b"[[],%b]" % nested(MAX_NESTING))


@pytest.mark.parametrize(
    ("vendor", "body", "status"),
    [
        ("openai-compatible", f"{'x' * 480}{KEY}".encode(), 500),
        ("openai-compatible", f"<html><title>{'x' * 180}{KEY}</title>".encode(), 200),
        ("openai-responses", sse(whole_response(status=f"{'x' * 20}{KEY}")), 200),
    ],
    ids=["text", "title", "status"],
)
def test_a_key_in_an_error_is_still_whole_when_it_is_redacted(vendor, body, status):
    assert KEY in read(vendor, body, status=status).error.message
