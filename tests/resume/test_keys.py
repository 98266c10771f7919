"""Requests with an `Idempotency-Key`, on one gateway."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx
import pytest

from tests.resume.asking import (
    RESPONSES,
    ROUTES,
    Question,
    answer_of,
    events_in,
    id_of,
    outcome,
    resuming_gateway,
    sdk,
    up_to,
)
from tests.server.wire import CHAT, HELLO, ask, bearer, body, play_paused, refusal, upstream_table
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import HI, chat_stream, chunk
from tests.support.upstream import CUT, FOR_EVER

WHOLE = "First and last", None
NOT_FOUND = 404, "answer_not_found"


@pytest.mark.parametrize("route", ROUTES)
def test_a_client_that_left_gets_the_rest_live(gateway, upstream, route):
    go_on, question = play_paused(upstream), Question(route)
    seen = question.leave_after(gateway, b"First")
    with question.open(gateway, after=seen[-1]) as rest:
        go_on.set()
        seen += rest
    assert outcome(seen) == WHOLE
    assert len({id_of(event) for event in seen} - {None}) == len(seen)
    assert question.events(gateway) == seen
    assert len(upstream.requests) == 1


def test_the_answer_is_finished_and_logged_once_while_its_client_is_away(gateway, upstream):
    go_on, question = play_paused(upstream), Question()
    seen = question.leave_after(gateway, b"First")
    gateway.http.get("/healthz")  # By now the gateway knows that the client has left.
    go_on.set()
    line = gateway.log_line(answer_of(seen))
    assert (line["finish_reason"], line["detached"], line.get("error")) == ("stop", True, None)

    again = question.ask(gateway, after=seen[-1])
    assert outcome([*seen, *events_in([again.content])]) == WHOLE
    assert (again.headers["idempotent-replayed"], again.headers["x-ssegate-upstream"]) == ("true", "chat")
    line = gateway.log_line(again.headers["x-request-id"])
    assert (line["resumed"], line["attempts"]) == (answer_of(seen), 0)


def test_after_the_last_event_there_is_nothing(gateway, upstream):
    upstream.play(HELLO)
    question = Question()
    assert question.events(gateway, after=question.events(gateway)[-1]) == []


@pytest.mark.parametrize("is_streamed", [True, False])
def test_a_burst_with_one_key_is_one_generation(gateway, upstream, is_streamed):
    upstream.play(chunk("First"), 0.2, chat_stream([" and last"]))
    question = Question(stream=is_streamed)
    with ThreadPoolExecutor(8) as threads:
        [content] = set(threads.map(lambda _: question.ask(gateway).raise_for_status().content, range(8)))
    assert b" and last" in content
    assert len(upstream.requests) == 1


def test_an_answer_without_stream_goes_on_when_its_client_gives_up(gateway, upstream):
    go_on, question = play_paused(upstream), Question(stream=False)
    with pytest.raises(httpx.ReadTimeout):
        gateway.http.post(CHAT, json=question.body, headers=question.headers(), timeout=0.3)
    go_on.set()
    assert question.ask(gateway).json()["choices"][0]["message"]["content"] == WHOLE[0]
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("route", ROUTES)
def test_a_failure_after_output_is_resumed_as_that_failure(gateway, upstream, route):
    upstream.play(chunk("First"), go_on := Event(), CUT)
    question = Question(route)
    seen = question.leave_after(gateway, b"First")
    go_on.set()
    assert outcome(seen + question.events(gateway, after=seen[-1])) == ("First", "upstream_truncated")
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("is_streamed", [True, False])
def test_a_failure_before_output_leaves_the_key_free(gateway, upstream, is_streamed):
    upstream.play(b'{"error": {"message": "Slow down."}}', status=429, headers={"retry-after": "7"})
    upstream.play(HELLO)
    question = Question(stream=is_streamed)
    refused = question.ask(gateway)
    assert (refused.status_code, refused.headers["retry-after"]) == (429, "7")
    assert "Hello" in question.ask(gateway).text


@pytest.mark.parametrize(
    "fields", [{"model": 5}, {"messages": None}, {"stream": "yes"}, {"model": "no/such"}]
)
def test_a_bad_request_is_refused_as_without_a_key_and_may_be_corrected(gateway, upstream, fields):
    upstream.play(HELLO)
    bad = Question(**fields)
    plain, keyed = gateway.http.post(CHAT, json=bad.body, headers=bearer("one")), bad.ask(gateway)
    assert plain.is_client_error and (keyed.status_code, keyed.text) == (plain.status_code, plain.text)
    assert outcome(Question(key=bad.key).events(gateway)) == ("Hello", None)


def test_a_key_is_for_one_request_however_its_json_is_laid_out(gateway, upstream):
    upstream.play(HELLO)
    question = Question(seed=10**30)
    seen = question.events(gateway)
    for other in Question(key=question.key, seed=1), Question(RESPONSES, question.key):
        assert refusal(other.ask(gateway)) == (422, "idempotency_key_reused")
        assert refusal(other.ask(gateway, after=seen[0])) == (422, "idempotency_key_reused")
    laid_out = json.dumps(dict(reversed(question.body.items())), indent=2)
    again = gateway.http.post(CHAT.removeprefix("/v1"), content=laid_out, headers=question.headers())
    assert list(events_in([again.content])) == seen


def test_a_large_request_is_resumed_like_any_other(gateway, upstream):
    upstream.play(HELLO)
    question = Question(messages=[{"role": "user", "content": "long " * 100_000}])
    seen = question.events(gateway)
    assert question.events(gateway, after=seen[0]) == seen[1:]


def test_a_key_is_for_one_client(gateway, upstream):
    upstream.play(chat_stream(["Mine"]))
    upstream.play(chat_stream(["Yours"]))
    question = Question()
    seen = question.events(gateway)
    assert refusal(question.ask(gateway, after=seen[0], client="two")) == NOT_FOUND
    assert "Yours" in question.ask(gateway, client="two").text


@pytest.mark.parametrize("server", ['client_keys = ["one", "two"]', ""], ids=["nameless", "vendor's"])
def test_each_key_without_a_name_is_a_client(upstream, server):
    upstream.play(HELLO)
    table = upstream_table("chat", upstream.url, more="use_client_key = true" * (not server))
    with Gateway(f"resume.keep = 60\n[server]\n{server}\n{table}") as gateway:
        question = Question()
        for client in "one", "two", "one":
            question.ask(gateway, client=client).raise_for_status()
    assert len(upstream.requests) == 2


def test_an_id_that_names_no_event_of_this_answer_starts_nothing(gateway, upstream):
    upstream.play(HELLO)
    question, other = Question(), Question()
    content, others = question.ask(gateway).content, other.events(gateway)
    answer = answer_of([content])
    places = [f"{answer}-{offset}" for offset in (1, len(content) - 1, len(content), 10**11)]
    for last in *places, id_of(others[0]), f"{'0' * 24}-0", answer, "7", f"{answer}-{'9' * 5000}":
        assert refusal(question.ask(gateway, after=f"id: {last}\n".encode())) == NOT_FOUND, last
    question.key = ""
    assert refusal(question.ask(gateway, after=content)) == NOT_FOUND
    assert len(upstream.requests) == 2


def test_without_a_key_there_are_no_ids_and_leaving_stops_the_answer(gateway, upstream):
    upstream.play(chunk("First"), FOR_EVER)
    with gateway.http.stream("POST", CHAT, json=body("chat/m"), headers=bearer("one")) as response:
        assert not any(map(id_of, up_to(b"First", events_in(response.iter_bytes()))))
    assert upstream.requests[0].was_left.wait(20)


def test_with_resuming_off_a_key_does_nothing_and_no_answer_is_found(upstream):
    upstream.play(HELLO)
    with Gateway(upstream_table("chat", upstream.url)) as gateway:
        question = Question()
        assert not any(map(id_of, question.events(gateway) + question.events(gateway)))
        assert refusal(question.ask(gateway, after=b"id: %b-0\n" % (b"0" * 24))) == NOT_FOUND
        assert "resume.keep" in Question(RESPONSES, background=True).ask(gateway).text
    assert len(upstream.requests) == 2


def test_a_limit_neither_counts_nor_refuses_a_client_that_comes_back(upstream):
    go_on = play_paused(upstream)
    client = '[clients.one]\nkeys = ["one"]\nrequests_per_minute = 2\nmax_open_requests = 1\n'
    with Gateway(f"resume.keep = 60\n{client}{upstream_table('chat', upstream.url)}") as gateway:
        question = Question()
        for _ in range(3):
            seen = question.leave_after(gateway, b"First")
        assert ask(gateway, "chat/m", bearer("one")).status_code == 429  # The answer is still open.
        go_on.set()
        assert outcome(question.events(gateway)) == WHOLE
        wait_for(lambda: f'"request_id":"{answer_of(seen)}"' in gateway.log)
        assert [Question().ask(gateway).status_code for _ in range(2)] == [200, 429]
        assert outcome(question.events(gateway)) == WHOLE


def test_keepalives_and_heartbeats_are_replayed_and_do_not_trouble_the_sdk(upstream):
    upstream.play(0.3, chunk("First"), 0.3, chat_stream([" and last"]))
    with resuming_gateway(upstream, stream="keepalive_interval = 0.02\nheartbeat_interval = 0.1") as gateway:
        for route in ROUTES:
            question = Question(route)
            content = question.ask(gateway).content
            assert b": keepalive\nid: " in content and b": keepalive\n\n" not in content
            assert question.ask(gateway).content == content
            seen = list(events_in([content]))
            assert all(question.events(gateway, after=seen[at]) == seen[at + 1 :] for at in range(len(seen)))
        chunks = sdk(gateway).chat.completions.create(
            model="chat/m", messages=HI, stream=True, extra_headers={"idempotency-key": "k"}
        )
        assert "".join(each.choices[0].delta.content or "" for each in chunks) == WHOLE[0]


def test_an_answer_that_no_one_reads_is_abandoned_but_not_one_that_is_read(upstream):
    upstream.play(chunk("First"), FOR_EVER)
    with resuming_gateway(upstream, unattended=0.2) as gateway:
        question = Question()
        with question.open(gateway) as events:
            seen = up_to(b"First", events)
            assert not upstream.requests[0].was_left.wait(1.2)
        assert upstream.requests[0].was_left.wait(20)
        assert outcome(seen + question.events(gateway, after=seen[-1])) == ("First", "answer_abandoned")


def test_an_expired_answer_is_not_found_and_its_key_is_free(upstream, place):
    upstream.play(HELLO)
    with resuming_gateway(upstream, place.toml, keep=0.2) as gateway:
        question = Question()
        seen = question.events(gateway)
        time.sleep(0.3)
        assert refusal(question.ask(gateway, after=seen[0])) == NOT_FOUND
        assert answer_of(question.events(gateway)) != answer_of(seen)
