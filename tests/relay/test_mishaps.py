"""Bugs, cancellations and unlucky instants. The client still gets an end, and it is the true one."""

import asyncio

import pytest

from app.relay.attempt import Attempt
from app.relay.generation import Generation
from app.relay.scheduler import Scheduler
from app.routing.health import Breaker
from app.routing.policy import Policy
from app.upstream.reply import Reply
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import DONE, WEATHER, chunk, sse
from tests.support.upstream import CUT, FOR_EVER, Script

STOP = chunk(finish="stop")
LEAK = f'<tool_call>{{"name": "{WEATHER["function"]["name"]}", "arguments": {{}}}}</tool_call>'


@pytest.fixture(scope="module")
def gateway():
    upstreams = {name: upstream(name) for name in "ab"}
    upstreams["thinks"] = upstream("thinks", think_tags="tagged")
    upstreams["stopless"] = upstream("stopless", max_stops=0)
    upstreams["going"] = upstream("going", prefill="vllm", stream={"continuations": 2})
    aliases = {"hedged": {"fallbacks": ["a/m", "b/m"], "hedge_after": 2}, "pair": ["a/m", "b/m"]}
    aliases["thinking"] = ["thinks/m", "b/m"]
    return gateway_for({"stream": {"retries": 0}, "upstreams": upstreams, "aliases": aliases})


def raises(failure):
    def method(*_, **__):
        raise failure

    return method


@pytest.mark.parametrize(
    ("owner", "method"),
    [
        (Attempt, "end"),
        (Attempt, "win"),
        (Reply, "cleaned"),
        (Scheduler, "on_end"),
        (Scheduler, "on_output"),
        (Scheduler, "_hedge"),
        (Policy, "note_outcome"),
        (Policy, "give_up"),
        (Breaker, "note_output"),
    ],
)
def test_a_bug_ends_the_response_and_every_attempt(world, monkeypatch, owner, method):
    world.script(a=Script([FOR_EVER]), b=Script([chunk("Half"), 1, CUT]))
    monkeypatch.setattr(owner, method, raises(KeyError))
    reading = world.ask("hedged").read()
    assert reading.error and not reading.endings and world.loop.now <= 3
    assert world.records[0].bug.startswith("KeyError")
    assert all(sent.ended_at is not None for sent in world.requests)
    assert all(task.done() for task in world.loop.tasks) and not world.loop.failures
    assert not any(breaker.open_attempts for breaker in world.worker.health._breakers.values())


def test_after_a_bug_nothing_goes_on_from_a_text_that_may_be_out_of_date(world, monkeypatch):
    world.script(going=[Script([chunk(word), 2, CUT]) for word in ("One", " two", " two")])
    client = world.begin("going/m")
    world.wait(3)
    monkeypatch.setattr("app.relay.generation.can_go_on", raises(KeyError))
    world.finish(client)
    assert client.read().text == "One two" and client.read().error
    assert world.records[0].bug.startswith("KeyError")


def test_a_cancellation_that_is_not_the_relays_own_ends_the_response(world, monkeypatch):
    monkeypatch.setattr(Generation, "_open", raises(asyncio.CancelledError))
    assert world.ask("pair").read().error == "gateway_shutting_down"


def test_a_timeout_at_the_instant_of_a_fault_does_not_hide_it(gateway):
    """The wait for what follows a finish ends just as the terminator shows that the text is a leaked call."""
    for seed in range(20):
        with World(gateway, seed) as world:
            world.script(a=Script([chunk(f"I will look. {LEAK}") + STOP, 1, DONE, FOR_EVER]))
            assert world.ask("a/m", tools=[WEATHER]).read().error == "upstream_leaked_call"


@pytest.mark.parametrize(
    ("model", "pieces", "text"),
    [
        ("thinks/m", ["<think>", "Hm.</think>", "Yes."], "Yes."),
        ("stopless/m", ["One", "\n", "two"], "One\ntwo"),
    ],
)
def test_a_finish_beside_text_that_is_held_back_does_not_stand_alone(world, model, pieces, text):
    """Some vendors put a finish on every chunk."""
    script = Script([*(step for piece in pieces for step in (chunk(piece, finish="stop"), 2)), DONE])
    world.script(thinks=script, stopless=script)
    reading = world.ask(model, stop=["\n\n"]).read()
    assert (reading.text, reading.endings) == (text, 1)


def test_an_error_after_a_finish_stands_also_at_the_end_of_a_burst(world, monkeypatch):
    monkeypatch.setattr("app.relay.reading.EVENTS_PER_TURN", 2)
    world.script(
        a=Script([chunk("a") + STOP + sse({"error": {"message": "No.", "code": "blocked"}}), FOR_EVER])
    )
    assert world.ask("a/m").read().error == "blocked"


def test_an_answer_of_empty_think_tags_is_empty(world):
    empty = Script([chunk("<think>"), 1, chunk("</think>") + STOP + DONE])
    world.script(thinks=empty, b=Script([chunk("B") + STOP + DONE]))
    assert (world.ask("thinking").read().text, world.asked) == ("B", "thinksb")


def test_an_empty_answer_is_not_the_error_of_a_later_one_that_broke(world):
    world.script(a=Script([STOP + DONE]), b=Script([chunk("Half"), CUT]))
    assert world.ask("pair", stream=False).read().error == "upstream_truncated"


def test_a_shutdown_does_not_send_a_second_head_to_a_client_that_is_behind(gateway):
    """A keepalive still waits for the client when the answer fails, and then the gateway stops."""
    for seed in range(10):
        with World(gateway, seed) as world:
            world.script(a=Script([20, CUT]))
            client = world.begin("a/m", stalls=[(0, 30)])
            world.wait(25)
            client.task.cancel()
            world.finish(client)
            assert (client.status, client.read().error) == (503, "gateway_shutting_down")
            assert not any(task.exception() for task in world.loop.tasks if not task.cancelled())
