"""Timeouts, keepalives, slow clients and held answers, on the simulated clock."""

import pytest

from tests.simulation.client import APIS
from tests.simulation.world import gateway_for, upstream
from tests.support.samples import (
    DONE,
    anthropic_block,
    anthropic_message,
    anthropic_stream,
    chat_stream,
    chunk,
    typed,
)
from tests.support.upstream import CUT, FOR_EVER, Script

STOP = chunk(finish="stop")
EMPTY = Script([chunk(role="assistant") + STOP + DONE])
OPENING = typed("message_start", message={"id": "msg_1", "model": "claude"})
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.fixture(scope="module")
def gateway():
    stream = {"network_timeout": 100, "content_timeout": 200, "total_timeout": 1000, "retries": 1}
    upstreams = {
        "a": upstream("a"),
        "closed": upstream("closed", "openai"),
        "claude": upstream("claude", "anthropic"),
        "held": upstream("held", stream={"hold": "answer"}),
        "heldclaude": upstream("heldclaude", "anthropic", stream={"hold": "answer"}),
        "going": upstream("going", prefill="vllm", stream={"continuations": 1}),
        "both": upstream("both", prefill="vllm", stream={"continuations": 1, "hold": "answer"}),
    }
    return gateway_for(
        {"stream": stream, "upstreams": upstreams, "aliases": {"pair": ["a/first", "a/second"]}}
    )


def kinds(client):
    """What came when."""
    names = {b": keepalive": "keepalive", b'"content"': "text", b"[DONE]": "done", b"data: ": "heartbeat"}
    return [(at, next(names[mark] for mark in names if mark in piece)) for at, piece in client.pieces]


def test_silence_is_filled_with_keepalives_and_heartbeats(world):
    world.script(a=Script([80, chunk("a"), 20, STOP + DONE]))
    client = world.ask("a/m")
    assert kinds(client) == [
        *((15, "keepalive"), (30, "keepalive"), (45, "keepalive"), (60, "heartbeat"), (75, "keepalive")),
        *((80, "text"), (95, "keepalive"), (100, "done")),
    ]
    assert b'"role"' in client.pieces[3][1] and client.read().openings == 1


def test_a_client_without_stream_gets_no_keepalive(world):
    world.script(a=Script([80, chat_stream("a")]))
    assert len(world.ask("a/m", stream=False).pieces) == 1


def test_a_retry_is_still_possible_after_keepalives(world):
    world.script(a=[Script([chunk(role="assistant"), 70, CUT]), Script([chat_stream("b")])])
    reading = world.ask("a/m").read()
    assert (reading.text, reading.openings, reading.endings) == ("b", 1, 1)


@pytest.mark.parametrize(
    ("name", "noise", "moment"),
    [
        ("network", b"", 100),
        ("content", b": ping\n\n" + chunk(""), 200),
        ("total", chunk(reasoning="r"), 1000),
    ],
)
def test_each_timeout_ends_the_answer_with_its_own_code_and_closes_the_upstream(world, name, noise, moment):
    world.script(a=Script([chunk("a"), *[noise, 30] * 100]))
    reading = world.ask("a/m").read()
    assert (reading.text, reading.error) == ("a", f"upstream_{name}_timeout")
    assert [(sent.was_left, sent.ended_at) for sent in world.requests] == [(True, moment)]


def test_a_timeout_before_any_output_is_a_504(world):
    world.script(a=Script([FOR_EVER]))
    assert (world.ask("a/m", stream=False).status, world.asked) == (504, "aa")


def test_a_finished_answer_does_not_wait_for_an_upstream_that_stays_open(world):
    world.script(a=Script([chunk("a"), STOP, FOR_EVER]))
    client = world.ask("a/m")
    assert (client.read().endings, client.ended_at) == (1, 1)


def test_a_long_search_is_not_silence(world):
    searches = [step for index in range(2, 7) for step in (anthropic_block(index, SEARCH), 90)]
    found = anthropic_block(1, {"type": "text", "text": ""}, {"type": "text_delta", "text": "Found."})
    world.script(claude=Script([OPENING, *searches, anthropic_message(found).partition(b"\n\n")[2]]))
    reading = world.ask("claude/m").read()
    assert (reading.text, reading.endings) == ("Found.", 1)


@pytest.mark.parametrize("stream", [True, False])
def test_a_client_that_leaves_closes_a_silent_upstream(world, stream):
    world.script(a=Script([FOR_EVER]))
    world.ask("a/m", stream=stream, leaves_after=3)
    assert (world.requests[0].ended_at, world.records[0].error) == (3, "client_closed")


def test_a_slow_client_slows_the_upstream_and_sets_off_no_timeout(world):
    world.script(a=Script([*[chunk("x" * 20_000), 1] * 50, STOP, DONE]))
    reading = world.ask("a/m", stalls=[(2, 500)]).read()
    assert (reading.text, reading.endings) == ("x" * 1_000_000, 1)
    assert world.requests[0].ended_at > 530


def test_a_wait_for_the_client_counts_towards_the_total(world):
    world.script(a=Script([*[chunk("x" * 20_000), 1] * 50, STOP, DONE]))
    assert world.ask("a/m", stalls=[(2, 1500)]).read().error == "upstream_total_timeout"
    assert world.requests[0].ended_at == 1000


@pytest.mark.parametrize(("model", "is_held"), [("a", False), ("going", True)])
def test_the_body_is_released_at_the_first_output_unless_it_may_be_sent_again(world, model, is_held):
    world.network.respond = lambda _: Script([2, chunk("a"), 9, STOP + DONE])
    client = world.begin(f"{model}/m")
    world.wait(1)
    assert world.worker.room.total.bytes
    world.wait(2)
    assert bool(world.worker.room.total.bytes) == is_held
    world.finish(client)


def test_the_text_before_a_break_does_not_wait_for_the_continuation(world):
    world.script(
        going=[
            Script([chunk("One") + b"data: " + b'{"error":{"code":503}}\n\n']),
            Script([9, chat_stream([" two"])]),
        ]
    )
    client = world.ask("going/m")
    assert (kinds(client)[0], client.read().text) == ((0, "text"), "One two")


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("rest", [[], [" "]])
def test_a_continuation_that_adds_nothing_has_failed(world, rest, stream):
    first, second = Script([chunk("The total is 12"), CUT]), Script([chat_stream(rest)])
    world.script(going=lambda sent: second if len(sent.json["messages"]) > 1 else first)
    assert world.ask("going/m", stream=stream).read().error == "upstream_truncated"


def test_an_answer_that_begins_again_has_nothing_of_the_broken_one(world):
    world.script(
        going=[Script([chunk("One"), CUT]), Script([chunk(" two"), CUT]), Script([chat_stream("AB")])]
    )
    assert world.ask("going/m", stream=False).read().text == "AB"
    assert [len(sent.json["messages"]) for sent in world.requests] == [1, 2, 1]


@pytest.mark.parametrize("api", APIS)
def test_a_held_answer_that_breaks_is_asked_for_again_unseen(world, api):
    world.script(held=[Script([chunk("Half"), 70, CUT]), Script([chunk("A"), 9, chat_stream("B")])])
    client = world.ask("held/m", api)
    assert (client.read().text, client.read().endings) == ("AB", 1)
    assert len(client.pieces) > 4 and not client.read(b"".join(p for _, p in client.pieces[:-1])).text


def test_a_held_answer_is_continued_unseen(world):
    world.script(both=[Script([chunk("One"), CUT]), Script([chunk(" two"), 1, STOP + DONE])])
    client = world.ask("both/m")
    assert (client.read().text, len(client.pieces)) == ("One two", 1)


def test_a_held_answer_is_not_asked_for_again_once_the_vendor_has_run_a_tool(world):
    world.script(heldclaude=Script([OPENING + anthropic_block(0, SEARCH), CUT]))
    assert (world.ask("heldclaude/m").status, len(world.requests)) == (502, 1)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    ("second", "text"), [(Script([chat_stream("a")]), "a"), (EMPTY, ""), (Script([CUT]), "")]
)
def test_an_open_models_empty_answer_is_tried_again(world, api, second, text):
    world.script(a=[EMPTY, second])
    reading = world.ask("a/m", api).read()
    assert (reading.text, reading.endings, world.asked) == (text, 1, "aa")
    assert not (world.records[0].error or world.records[0].last_attempt.error)


def test_another_vendors_empty_answer_stands(world):
    world.script(closed=EMPTY, claude=Script([anthropic_stream([])]))
    assert [world.ask(f"{name}/m").read().endings for name in ("closed", "claude")] == [1, 1]
    assert len(world.requests) == 2


def failure(message, status):
    return Script([b'{"error": {"message": "%b"}}' % message], status)


def test_a_transient_failure_is_retried_after_a_wait_and_then_the_sdk_is_told_not_to(world):
    world.script(a=failure(b"Busy", 503))
    client = world.ask("a/m")
    first, second = world.requests
    assert (client.status, client.response_headers["x-should-retry"]) == (503, "false")
    assert 0.25 <= second.at - first.at <= 0.5


def test_every_target_is_tried_before_any_again_and_the_first_ones_error_counts(world):
    world.script(a=[failure(message, 500) for message in (b"one", b"two", b"three", b"four")])
    assert b"three" in world.ask("pair").content
    assert [request.json["model"] for request in world.requests] == ["first", "second"] * 2
