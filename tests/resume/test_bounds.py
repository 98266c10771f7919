"""A store that is full or down, and readers that are slow: the reader that is there goes on, with no gap."""

from threading import Event

import pytest

from tests.resume.asking import RESPONSES, Question, id_of, outcome, resuming_gateway, sdk, up_to
from tests.server.wire import HELLO, play_paused, refusal
from tests.support.gateway import wait_for
from tests.support.samples import chat_stream, chunk
from tests.support.stores import Valkey, needs_valkey
from tests.support.upstream import FOR_EVER, Script

NOT_KEPT = 410, "answer_not_kept"
WHOLE = "First and last", None


def numbered(count, size=1000):
    return [f"{number:.>{size}}" for number in range(count)]


@pytest.mark.parametrize("bound", ["max_answer_bytes", "max_bytes"])
def test_past_a_bound_the_reader_goes_on_and_a_later_one_gets_an_error(upstream, place, bound):
    words = numbered(2000)
    upstream.play(chunk("First"), 0.6, chat_stream(words))
    with resuming_gateway(upstream, place.toml, **{bound: 10_000}) as gateway:
        streamed, whole = Question(), Question(stream=False)
        seen = streamed.events(gateway)
        assert outcome(seen) == ("First" + "".join(words), None)
        assert whole.ask(gateway).json()["choices"][0]["message"]["content"] == outcome(seen)[0]
        for again in streamed.ask(gateway), streamed.ask(gateway, after=seen[0]), whole.ask(gateway):
            assert refusal(again) == NOT_KEPT
    assert len(upstream.requests) == 2


def test_an_answer_that_can_reach_no_one_is_stopped(upstream):
    upstream.play(chunk("First"), go_on := Event(), chunk("x" * 20_000), FOR_EVER)
    with resuming_gateway(upstream, max_answer_bytes=10_000) as gateway:
        Question().leave_after(gateway, b"First")
        response = sdk(gateway).responses.create(model="chat/m", input="Hi", background=True)
        go_on.set()
        wait_for(lambda: sum(request.was_left.is_set() for request in upstream.requests) == 2)
        assert sdk(gateway).responses.retrieve(response.id).error.code == "answer_not_kept"


def test_a_client_that_has_its_share_of_the_store_begins_no_background_response(upstream):
    upstream.play(chat_stream(["x" * 47_000]))
    with resuming_gateway(upstream, max_bytes=100_000) as gateway:
        Question().events(gateway)
        assert refusal(Question(RESPONSES, background=True).ask(gateway)) == (503, "store_full")
        assert len(upstream.requests) == 1
        upstream.play(chat_stream(["x"]))
        assert Question(RESPONSES, background=True).ask(gateway, client="two").status_code == 200


def test_a_reader_that_has_stalled_holds_up_no_other(gateway, upstream):
    words = numbered(200, 100_000)  # More than the sockets' buffers hold.
    upstream.play(chunk("First"), go_on := Event(), chat_stream(words))
    question = Question()
    with question.open(gateway) as stalled, question.open(gateway) as quick:
        go_on.set()
        seen = list(quick)
        assert outcome(seen) == ("First" + "".join(words), None)
        assert list(stalled) == seen == question.events(gateway)


def test_an_answer_that_is_not_kept_waits_for_its_reader(upstream):
    def steps():
        yield from map(chunk, words)
        is_sent.set()
        yield chat_stream([])

    words, is_sent = numbered(600, 100_000), Event()
    upstream.respond = lambda _: Script(steps())
    with resuming_gateway(upstream, max_answer_bytes=10_000) as gateway, Question().open(gateway) as events:
        assert not is_sent.wait(2)
        assert outcome(events) == ("".join(words), None)


def test_while_the_store_hangs_the_reader_goes_on_and_afterwards_the_answer_is_there(upstream, shared_place):
    go_on, question = play_paused(upstream), Question()
    with resuming_gateway(upstream, shared_place.toml) as gateway:
        with question.open(gateway) as events:
            seen = up_to(b"First", events)
            with shared_place.hung():
                wait_for(lambda: "store_unavailable" in gateway.log)
                go_on.set()
                seen += events
        assert outcome(seen) == WHOLE
        wait_for(lambda: "store_available" in gateway.log)
        with resuming_gateway(upstream, shared_place.toml) as other:
            assert question.events(other) == seen


@pytest.mark.parametrize("on_failure", ["allow", "refuse"])
def test_while_the_store_hangs_a_new_key_follows_on_failure(upstream, shared_place, on_failure):
    upstream.play(HELLO)
    with resuming_gateway(upstream, f'{shared_place.toml}on_failure = "{on_failure}"') as gateway:
        earlier = Question()
        seen = earlier.events(gateway)
        with shared_place.hung():
            for refused in earlier.ask(gateway, seen[0]), Question(RESPONSES, background=True).ask(gateway):
                assert refusal(refused) == (503, "store_unavailable")
            if on_failure == "allow":
                plain = Question().events(gateway)
                assert outcome(plain) == ("Hello", None) and not any(map(id_of, plain))
            else:
                assert refusal(Question().ask(gateway)) == (503, "store_unavailable")


@needs_valkey
@pytest.mark.parametrize("loses", ["everything", "the body"])
def test_a_store_that_forgets_gives_an_error_and_no_gap(upstream, tmp_path, loses):
    go_on, question = play_paused(upstream), Question()
    with (
        Valkey(tmp_path) as valkey,
        resuming_gateway(upstream, valkey.toml) as one,
        resuming_gateway(upstream, valkey.toml) as other,
        question.open(one) as first,
        question.open(other) as second,
    ):
        seen = up_to(b"First", second)
        valkey.command("DEL", *valkey.command("KEYS", "*" if loses == "everything" else "*:body:*"))
        go_on.set()
        assert outcome(first) == WHOLE
        assert outcome([*seen, *second]) == ("First", "answer_not_kept")
        assert question.ask(other, after=seen[-1]).status_code in (404, 410)


@needs_valkey
def test_readers_on_both_replicas_outlast_a_restart_of_the_store(upstream, tmp_path):
    go_on, question = play_paused(upstream), Question()
    with (
        Valkey(tmp_path) as valkey,
        resuming_gateway(upstream, valkey.toml) as one,
        resuming_gateway(upstream, valkey.toml) as other,
        question.open(one) as first,
        question.open(other) as second,
    ):
        seen = up_to(b"First", second)
        valkey.stop()
        go_on.set()
        assert outcome(first) == WHOLE
        valkey.start()
        assert outcome([*seen, *second]) == WHOLE
