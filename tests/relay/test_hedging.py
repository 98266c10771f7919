"""Slow targets, over real sockets."""

import threading

import httpx
import pytest

from tests.server.wire import upstream_table
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import HI, chat_stream, chunk, sse
from tests.support.upstream import CUT, FOR_EVER, Script

HANGS = Script([chunk(role="assistant"), FOR_EVER])
FAILS = Script([b'{"error": {"message": "Busy."}}'], 503)


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    # Targets remember their failures, so each test asks for a model of its own.
    config = f"""
        stream.retries = 0
        aliases."hedged-*" = {{ fallbacks = ["a/*", "b/*", "c/*"], hedge_after = 0.2 }}
        aliases."patient-*" = {{ fallbacks = ["a/*", "b/*"], hedge_after = 600 }}
        aliases."timed-*" = ["timed/*", "b/*"]
        {"".join(upstream_table(name, shared_upstream.url) for name in ("a", "b", "c", "timed"))}
        stream.first_output_timeout = 0.2
    """
    with Gateway(config) as gateway:
        yield gateway


def script(upstream, **scripts):
    upstream.respond = lambda request: scripts[request.path.split("/")[1]]


def says(text, *first):
    return Script([*first, chat_stream([text])])


def ask(gateway, model, **options):
    response = gateway.http.post("/v1/chat/completions", json={"model": model, "messages": HI}, **options)
    line = gateway.log_line(response.headers["x-request-id"])
    return response, {entry["upstream"]: entry["outcome"] for entry in line.get("attempt_log", [])}


def text(response):
    return response.json()["choices"][0]["message"]["content"]


def test_a_hedge_overtakes_a_silent_target_which_is_closed(gateway, upstream):
    script(upstream, a=HANGS, b=says("B"))
    response, outcomes = ask(gateway, "hedged-overtaken")
    assert (text(response), response.headers["x-ssegate-upstream"]) == ("B", "b")
    assert outcomes == {"a": "upstream_overtaken", "b": "ok"}
    assert upstream.requests[0].was_left.wait(10)


def test_the_first_target_can_still_win_and_no_third_runs_beside_the_two(gateway, upstream):
    script(upstream, a=says("A", 0.8), b=HANGS)
    response, outcomes = ask(gateway, "hedged-late")
    assert (text(response), outcomes) == ("A", {"a": "ok", "b": "hedge_cancelled"})


def test_no_hedge_begins_once_there_is_output(gateway, upstream):
    script(upstream, a=says("2", chunk("1"), 0.6))
    assert text(ask(gateway, "hedged-slow")[0]) == "12"
    assert len(upstream.requests) == 1


def test_a_failure_does_not_wait_for_the_hedges_time(gateway, upstream):
    script(upstream, a=FAILS, b=says("B"))
    assert text(ask(gateway, "patient-failing")[0]) == "B"


def test_a_hedge_that_fails_makes_way_for_the_next(gateway, upstream):
    script(upstream, a=HANGS, b=FAILS, c=says("C"))
    response, outcomes = ask(gateway, "hedged-third")
    assert text(response) == "C"
    assert outcomes == {"a": "upstream_overtaken", "b": "upstream_http_503", "c": "ok"}


def test_a_winner_that_breaks_before_anything_is_sent_leaves_no_trace(gateway, upstream):
    script(upstream, a=HANGS, b=Script([chunk("B"), CUT]), c=says("C"))
    assert text(ask(gateway, "hedged-broken")[0]) == "C"


def test_a_target_that_is_overtaken_three_times_rests(gateway, upstream):
    script(upstream, a=HANGS, b=says("B"))
    for _ in range(3):
        assert "a" in ask(gateway, "hedged-resting")[1]
    upstream.requests.clear()
    ask(gateway, "hedged-resting")
    assert upstream.requests[0].path.startswith("/b")


def test_what_the_loser_reported_is_counted(gateway, upstream):
    usage = sse({"choices": [], "usage": {"prompt_tokens": 7, "completion_tokens": 0}})
    script(upstream, a=Script([usage, FOR_EVER]), b=says("B", 0.2))
    response, _ = ask(gateway, "hedged-billed")
    assert gateway.log_line(response.headers["x-request-id"])["prompt_tokens"] == 7
    assert not response.json().get("usage")


def test_a_client_that_leaves_closes_both(gateway, upstream):
    script(upstream, a=HANGS, b=HANGS)
    with pytest.raises(httpx.ReadTimeout):
        ask(gateway, "hedged-left", timeout=1.5)
    wait_for(lambda: len(upstream.requests) == 2)
    assert all(request.was_left.wait(10) for request in upstream.requests)


def test_two_that_speak_at_once_give_one_answer(gateway, upstream):
    for number in range(5):
        both_are_in = threading.Barrier(2, timeout=10)

        def respond(request, both_are_in=both_are_in):
            both_are_in.wait()
            return Script([chat_stream(request.path[1] * 50)])

        upstream.respond = respond
        assert text(ask(gateway, f"hedged-tie{number}")[0]) in ("a" * 50, "b" * 50)


def test_a_target_that_only_pings_times_out_and_the_next_answers(gateway, upstream):
    script(upstream, timed=Script([b": ping\n\n", 0.02] * 1000), b=says("B"))
    response, outcomes = ask(gateway, "timed-pings")
    assert (text(response), outcomes["timed"]) == ("B", "upstream_first_output_timeout")
