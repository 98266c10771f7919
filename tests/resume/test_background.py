"""Background responses, through OpenAI's own SDK."""

from threading import Event

import openai
import pytest

from tests.resume.asking import RESPONSES, Question, data_of, events_in, outcome, resuming_gateway, sdk
from tests.server.wire import HELLO, bearer, play_paused, refusal
from tests.support.gateway import wait_for
from tests.support.samples import chunk
from tests.support.upstream import CUT, FOR_EVER

ASKED = {"model": "chat/m", "input": "Hi", "background": True}
NOT_FOR_CLAUDE = {"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}


def when_over(responses, response_id):
    return wait_for(lambda: (now := responses.retrieve(response_id)).status != "in_progress" and now)


def test_a_response_is_there_before_the_vendor_has_said_anything_and_can_be_polled(gateway, upstream):
    upstream.play(go_on := Event(), HELLO)
    responses = sdk(gateway).responses
    begun = responses.create(**ASKED, metadata={"job": "7"})
    assert (begun.status, begun.background, begun.output) == ("in_progress", True, [])
    assert responses.retrieve(begun.id) == begun
    go_on.set()
    ended = when_over(responses, begun.id)
    assert (ended.status, ended.output_text, ended.metadata) == ("completed", "Hello", {"job": "7"})
    assert responses.cancel(begun.id) == ended
    assert "background" not in upstream.requests[0].json


def test_a_stream_is_resumed_after_any_sequence_number(gateway, upstream):
    upstream.play(HELLO)
    responses = sdk(gateway).responses
    events = list(responses.create(**ASKED, stream=True))
    response_id = events[0].response.id
    assert [event.sequence_number for event in events] == list(range(len(events)))
    assert list(responses.retrieve(response_id, stream=True)) == events
    for last in range(len(events) + 1):
        assert list(responses.retrieve(response_id, stream=True, starting_after=last)) == events[last + 1 :]


def test_a_cancel_closes_the_upstream_and_keeps_the_text_so_far(gateway, upstream):
    upstream.play(chunk("First"), FOR_EVER)
    responses = sdk(gateway).responses
    with responses.create(**ASKED, stream=True) as events:
        response_id = next(events).response.id
        next(event for event in events if event.type == "response.output_text.delta")
        cancelled = responses.cancel(response_id)
        with pytest.raises(openai.APIError, match="cancelled"):
            list(events)
    assert (cancelled.status, cancelled.error, cancelled.output_text) == ("cancelled", None, "First")
    assert upstream.requests[0].was_left.wait(20)
    assert responses.cancel(response_id) == responses.retrieve(response_id) == cancelled


@pytest.mark.parametrize(
    ("steps", "status", "code"),
    [([chunk("First"), CUT], 200, "upstream_truncated"), ([b'{"error": {"code": "no"}}'], 400, "no")],
)
def test_a_failure_is_in_the_response(gateway, upstream, steps, status, code):
    upstream.play(*steps, status=status)
    responses = sdk(gateway).responses
    ended = when_over(responses, responses.create(**ASKED).id)
    assert (ended.status, ended.error.code) == ("failed", code)


@pytest.mark.parametrize(
    "fields",
    [
        {"input": ""},
        {"stream": "yes"},
        {
            "model": "claude/m",
            "input": [{"role": "user", "content": [{"type": "input_file", "file_id": "f"}]}],
        },
    ],
)
def test_a_request_that_cannot_be_sent_is_refused_at_once(gateway, upstream, fields):
    assert gateway.http.post(RESPONSES, json=ASKED | fields, headers=bearer("one")).status_code == 400


def test_a_large_request_that_cannot_be_sent_is_refused_however_long_it_takes_to_see(gateway):
    parts = [{"type": "input_text", "text": "word"}] * 10_000 + [{"type": "input_file", "file_id": "f"}]
    body = ASKED | {"model": "claude/m", "input": [{"role": "user", "content": parts}]}
    assert gateway.http.post(RESPONSES, json=body, headers=bearer("one")).status_code == 400


def test_with_a_key_a_repeated_request_is_the_same_response(gateway, upstream):
    go_on, question = play_paused(upstream), Question(RESPONSES, background=True, stream=False)
    begun = question.ask(gateway)
    go_on.set()
    when_over(sdk(gateway).responses, begun.json()["id"])
    assert question.ask(gateway).content == begun.content
    assert len(upstream.requests) == 1


def test_only_its_own_client_finds_a_response_and_only_a_background_one(gateway, upstream):
    upstream.play(HELLO)
    ordinary = data_of(Question(RESPONSES).events(gateway)[0])["response"]["id"]
    mine = sdk(gateway).responses.create(**ASKED).id
    for client, name in ("two", mine), ("one", ordinary), ("one", f"resp_{'0' * 24}"), ("one", "x"):
        for verb, rest in ("GET", ""), ("GET", "?stream=true"), ("POST", "/cancel"):
            response = gateway.http.request(verb, f"{RESPONSES}/{name}{rest}", headers=bearer(client))
            assert refusal(response) == (404, "answer_not_found")
    assert gateway.http.get(f"{RESPONSES}/{mine}").status_code == 401
    assert when_over(sdk(gateway).responses, mine).status == "completed"


@pytest.mark.parametrize("query", ["stream=maybe", "starting_after=x", "starting_after=-2"])
def test_a_bad_query_is_named(gateway, query):
    response = gateway.http.get(f"{RESPONSES}/resp_{'0' * 24}?{query}", headers=bearer("one"))
    assert (response.status_code, response.json()["error"]["param"]) == (400, query.partition("=")[0])


def test_a_background_response_needs_no_reader(upstream):
    upstream.play(chunk("First"), 1.2, HELLO)
    with resuming_gateway(upstream, unattended=0.1) as gateway:
        response_id = sdk(gateway).responses.create(**ASKED).id
        assert gateway.log_line(response_id.removeprefix("resp_")[:24])["finish_reason"] == "stop"
        stream = gateway.http.get(f"{RESPONSES}/{response_id}?stream=true", headers=bearer("one"))
        assert outcome(events_in([stream.content])) == ("FirstHello", None)
