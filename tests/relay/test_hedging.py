"""Slow targets, on the simulated clock."""

import pytest

from tests.simulation.network import HEAD
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import chat_stream, chunk, sse
from tests.support.upstream import CUT, FOR_EVER, Script

HANGS = Script([chunk(role="assistant"), FOR_EVER])
FAILS = Script([b'{"error": {"message": "Busy."}}'], 503)


@pytest.fixture(scope="module")
def gateway():
    upstreams = {name: upstream(name) for name in "abc"}
    upstreams["t"] = upstream("t", prefill="vllm", stream={"first_output_timeout": 3, "continuations": 1})
    upstreams["own"] = upstream("own", use_client_key=True, api_key=None)
    aliases = {
        "hedged": {"fallbacks": ["a/m", "b/m", "c/m"], "hedge_after": 2},
        "pair": {"fallbacks": ["a/m", "b/m"], "hedge_after": 2},
        "timed": ["t/m", "b/m"],
        "tied": {"fallbacks": ["t/m", "b/m"], "hedge_after": 2},
        "own-key": ["own/m", "b/m"],
    }
    return gateway_for({"stream": {"retries": 0}, "upstreams": upstreams, "aliases": aliases})


def says(text, *first):
    return Script([*first, chat_stream([text])])


def test_a_hedge_overtakes_a_silent_target_which_is_closed(world):
    world.script(a=HANGS, b=says("B"))
    client = world.ask("hedged")
    assert (client.read().text, client.response_headers["x-ssegate-upstream"]) == ("B", "b")
    assert world.outcomes == ["a: upstream_overtaken", "b: ok"]
    assert (world.requests[1].at, world.requests[0].ended_at) == (2, 2)


def test_the_first_target_can_still_win_and_no_third_runs_beside_the_two(world):
    world.script(a=says("A", 9), b=HANGS)
    assert (world.ask("hedged").read().text, world.outcomes) == ("A", ["a: ok", "b: hedge_cancelled"])


@pytest.mark.parametrize("stream", [True, False])
def test_no_hedge_begins_once_there_is_output(world, stream):
    world.script(a=says("2", chunk("1"), 9))
    assert (world.ask("hedged", stream=stream).read().text, world.asked) == ("12", "a")


def test_a_failure_does_not_wait_for_the_hedges_time(world):
    world.script(a=FAILS, b=says("B"))
    client = world.ask("hedged")
    assert (client.read().text, client.ended_at) == ("B", 0)


def test_a_hedge_that_fails_makes_way_for_the_next(world):
    world.script(a=HANGS, b=FAILS, c=says("C"))
    assert world.ask("hedged").read().text == "C"
    assert world.outcomes == ["a: upstream_overtaken", "b: upstream_http_503", "c: ok"]


def test_a_winner_that_breaks_before_anything_is_sent_leaves_no_trace(world):
    broken = Script([chunk("B"), 1, CUT], headers={"x-ratelimit-remaining-requests": "1"})
    world.script(a=[HANGS, says("A")], b=broken)
    client = world.ask("pair", stream=False)
    assert (client.read().text, world.asked) == ("A", "aba")
    assert client.response_headers["x-ssegate-upstream"] == "a"
    assert "x-ratelimit-remaining-requests" not in client.response_headers


def test_a_target_that_is_overtaken_three_times_rests(world):
    world.script(a=HANGS, b=says("B"))
    for _ in range(4):
        world.ask("hedged")
    assert world.asked == "abababb"


def test_failures_that_are_not_in_a_row_rest_nothing(world):
    world.script(a=[FAILS, FAILS, says("A"), FAILS], b=says("B"))
    for _ in range(5):
        world.ask("pair")
    assert world.asked == "ababaabab"


def test_a_hedge_that_loses_does_not_rest(world):
    world.script(a=says("A", 3), b=HANGS)
    for _ in range(4):
        world.ask("hedged")
    assert world.asked == "ab" * 4


def test_one_callers_vendor_key_says_nothing_of_anothers(world):
    limited = Script([b"{}"], 429, {"retry-after": "100"})
    world.script(
        own=lambda sent: limited if "spent" in sent.headers["authorization"] else says("A"), b=says("B")
    )
    for key in ("spent", "fresh", "spent"):
        world.ask("own-key", headers={"x-ssegate-vendor-key": key})
    assert [sent.upstream for sent in world.requests] == ["own", "b", "own", "b"]


def test_a_hedges_mend_is_remembered_once_it_has_won(world):
    refusal = Script([b'{"error": {"message": "Unsupported parameter: \'top_p\'."}}'], 400)
    world.script(a=HANGS, b=lambda sent: refusal if "top_p" in sent.json else says("B"))
    assert [world.ask("pair", top_p=0.5).read().text for _ in range(2)] == ["B", "B"]
    assert world.asked == "abbab" and "top_p" in world.requests[3].json


def test_what_the_loser_reported_is_counted(world):
    usage = sse({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 0}})
    world.script(a=Script([usage, FOR_EVER]), b=says("B"))
    assert b"prompt_tokens" not in world.ask("hedged", stream=False).content
    assert [attempt.prompt_tokens for attempt in world.records[0].attempts] == [7, 0]


def test_a_client_that_leaves_closes_both(world):
    world.script(a=HANGS, b=HANGS)
    world.ask("hedged", leaves_after=5)
    assert [(sent.was_left, sent.ended_at) for sent in world.requests] == [(True, 5)] * 2


@pytest.mark.parametrize("stream", [True, False])
def test_two_that_speak_at_once_give_one_answer(gateway, stream):
    texts = set()
    for seed in range(20):
        with World(gateway, seed) as world:
            world.script(a=says("a", 3, chunk("A"), 1), b=says("b", 1, chunk("B"), 1))
            texts.add(world.ask("hedged", stream=stream).read().text)
    assert texts == {"Aa", "Bb"}


@pytest.mark.parametrize("stream", [True, False])
def test_a_timeout_at_the_instant_of_the_hedges_first_words_leaves_them_whole(gateway, stream):
    for seed in range(40):
        with World(gateway, seed) as world:
            world.script(t=Script([FOR_EVER, HEAD]), b=says("delete it.", 1, chunk("Do NOT "), 1))
            reading = world.ask("tied", stream=stream).read()
            assert (reading.text, reading.endings, world.asked) == ("Do NOT delete it.", 1, "tb")


def test_a_loser_with_text_and_a_fault_and_a_timeout_at_that_instant_writes_nothing(gateway):
    broken = Script([3, chunk("Lost ") + sse({"error": {"message": "No.", "code": 400}}), FOR_EVER])
    for seed in range(200):
        with World(gateway, seed) as world:
            world.script(t=broken, b=says("delete it.", 1, chunk("Do NOT "), 1))
            reading = world.ask("tied").read()
            assert (reading.text, reading.endings) in [("Do NOT delete it.", 1), ("Lost ", 0)]


def test_a_target_that_only_pings_times_out_and_the_next_answers(world):
    world.script(t=Script([b": ping\n\n", 0.5] * 100), b=says("B"))
    client = world.ask("timed")
    assert (client.read().text, client.ended_at) == ("B", 3)
    assert world.outcomes == ["t: upstream_first_output_timeout", "b: ok"]
