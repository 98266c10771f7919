"""Gateways that share a store: one writes an answer, and another is asked for it."""

import time
from contextlib import ExitStack
from threading import Event

import pytest

from tests.resume.asking import (
    PROMPT,
    RESPONSES,
    ROUTES,
    Question,
    data_of,
    id_of,
    outcome,
    resuming_gateway,
    sdk,
    up_to,
)
from tests.server.wire import HELLO, play_paused
from tests.support.gateway import wait_for
from tests.support.samples import anthropic_stream, chunk
from tests.support.upstream import FOR_EVER


@pytest.mark.parametrize("route", ROUTES)
def test_another_replica_gives_the_rest_live(replicas, upstream, route):
    one, other = replicas
    go_on, question = play_paused(upstream), Question(route)
    seen = question.leave_after(one, b"First")
    with question.open(other, after=seen[-1]) as rest:
        go_on.set()
        seen += rest
    assert outcome(seen) == ("First and last", None)
    assert question.events(other) == seen
    assert len(upstream.requests) == 1


def test_the_sdk_resumes_a_background_response_from_claude_on_another_replica(replicas, upstream):
    one, other = (sdk(gateway).responses for gateway in replicas)
    reply = anthropic_stream(["One", " two", " three", " 🌍"])
    half = reply.rindex(b"event:", 0, reply.index(b" three"))
    upstream.play(reply[:half], go_on := Event(), reply[half:])
    with one.create(model="claude/m", input="Count.", background=True, stream=True) as events:
        seen = [next(events)]
        while getattr(seen[-1], "delta", None) != "One":
            seen.append(next(events))

    with other.stream(response_id=seen[0].response.id, starting_after=seen[-1].sequence_number) as rest:
        for event in rest:
            seen.append(event)
            go_on.set()
        final = rest.get_final_response()
    assert [event.sequence_number for event in seen] == list(range(len(seen)))
    assert "".join(getattr(event, "delta", "") for event in seen) == final.output_text == "One two three 🌍"
    assert (final.status, final.usage.output_tokens) == ("completed", 5)
    assert [request.path for request in upstream.requests] == ["/claude/v1/messages"]


def test_another_replica_cancels(replicas, upstream):
    one, other = (sdk(gateway).responses for gateway in replicas)
    upstream.play(chunk("First"), FOR_EVER)
    begun = one.create(model="chat/m", input="Hi", background=True)
    assert other.retrieve(begun.id) == begun
    wait_for(lambda: upstream.requests)
    assert other.cancel(begun.id).status == one.retrieve(begun.id).status == "cancelled"
    assert upstream.requests[0].was_left.wait(20)


def test_a_reader_on_another_replica_keeps_an_answer_attended(upstream, shared_place):
    upstream.play(chunk("First"), FOR_EVER)
    with (
        resuming_gateway(upstream, shared_place.toml, unattended=1) as one,
        resuming_gateway(upstream, shared_place.toml) as other,
    ):
        question = Question()
        seen = question.leave_after(one, b"First")
        with question.open(other, after=seen[-1]):
            assert not upstream.requests[0].was_left.wait(3)
        assert upstream.requests[0].was_left.wait(20)


def test_when_the_writer_dies_each_reader_gets_an_error_in_its_own_api(upstream, shared_place):
    upstream.play(chunk("First"), FOR_EVER)
    with (
        resuming_gateway(upstream, shared_place.toml) as one,
        resuming_gateway(upstream, shared_place.toml) as other,
        ExitStack() as stack,
    ):
        questions = [*map(Question, ROUTES), Question(RESPONSES, background=True)]
        starts = [question.leave_after(one, b"First") for question in questions]
        rests = [
            stack.enter_context(q.open(other, seen[-1])) for q, seen in zip(questions, starts, strict=True)
        ]
        one.process.kill()
        for question, seen, rest in zip(questions, starts, rests, strict=True):
            seen += rest
            assert outcome(seen) == ("First", "answer_abandoned")
            assert not id_of(seen[-1]) and question.events(other) == seen
            assert question.route != "/v1/messages" or seen[-1].startswith(b"event: error\n")

        events = [data_of(event) for event in starts[-1]]
        assert [event["sequence_number"] for event in events] == list(range(len(events)))
        begun, failed = events[0]["response"], events[-1]["response"]
        assert (events[-1]["type"], failed["id"]) == ("response.failed", begun["id"])
        for response in sdk(other).responses.retrieve(begun["id"]), sdk(other).responses.cancel(begun["id"]):
            assert (response.status, response.error.code) == ("failed", "answer_abandoned")
    assert len(upstream.requests) == len(questions)


def test_a_shutdown_lets_answers_end_or_fails_them_and_they_outlive_it(upstream, shared_place):
    go_on = play_paused(upstream)
    upstream.play(chunk("First"), FOR_EVER)
    quick, endless = Question(), Question()
    with resuming_gateway(upstream, shared_place.toml, {"SSEGATE_SERVER__SHUTDOWN_TIMEOUT": "2"}) as gateway:
        quick.leave_after(gateway, b"First")
        with endless.open(gateway) as events:
            seen = up_to(b"First", events)
            gateway.process.terminate()
            wait_for(lambda: "shutting_down" in gateway.log)
            time.sleep(0.2)
            go_on.set()
            seen += events
        assert outcome(seen) == ("First", "gateway_shutting_down")
        assert gateway.process.wait(20) == 0 and '"level":"error"' not in gateway.log
    with resuming_gateway(upstream, shared_place.toml) as successor:
        assert outcome(quick.events(successor)) == ("First and last", None)
        assert endless.events(successor) == seen


def test_the_store_holds_no_prompt_no_answer_and_no_key(upstream, shared_place, tmp_path):
    upstream.play(HELLO)
    tool = {"type": "function", "name": "look", "description": PROMPT}
    text = {"format": {"type": "json_schema", "name": "n", "schema": {"description": PROMPT}}}
    with resuming_gateway(upstream, shared_place.toml) as gateway:
        for question in (
            *map(Question, ROUTES),
            Question(RESPONSES, instructions=PROMPT, tools=[tool], text=text),
        ):
            question.key = f"a-key-of-the-client-{question.key}"
            assert outcome(question.events(gateway)) == ("Hello", None)
        stored = b"".join(file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
    assert b"/v1/responses" in stored and b"Hello" not in stored
    assert not any(secret.encode() in stored for secret in (PROMPT, "a-key-of-the-client", "vendor-secret"))
