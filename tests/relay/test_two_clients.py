"""What one client does must not change what another gets. On the simulated clock."""

import json
from unittest import mock

import pytest

from app.store import answers
from app.store.base import StoreError
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import DONE, chat_stream, chunk
from tests.support.upstream import FOR_EVER, Script

GREEDY, OTHER = ({"authorization": f"Bearer {name * 20}"} for name in "xy")
ANSWERS = Script([chat_stream(["ok"])])
TOTAL = 60


def gateway(**more):
    config = {
        "stream": {
            "retries": 0,
            "total_timeout": TOTAL,
            "max_event_bytes": 200_000,
            "max_response_bytes": 400_000,
        },
        "clients": {name: {"keys": [name * 20]} for name in "xy"},
        "upstreams": {"a": upstream("a"), "b": upstream("b")},
        "aliases": {"pair": ["a/m", "b/m"]},
    }
    return gateway_for(config | more)


def call(arguments, name="f"):
    return chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": name, "arguments": arguments}}])


def next_upstream_after(steps, status=200, **options):
    """Where another client's request goes, once three of the greedy one's have ended like this."""
    with World(gateway()) as world:
        world.script(a=Script(steps, status), b=ANSWERS)
        world.finish(*(world.begin("pair", headers=GREEDY, **options) for _ in range(3)))
        outcomes = {record.attempts[0].outcome for record in world.records}
        world.script(a=ANSWERS, b=ANSWERS)
        return *outcomes, world.ask("pair", headers=OTHER).response_headers["x-ssegate-upstream"]


@pytest.mark.parametrize(
    ("steps", "options", "outcome"),
    [
        ([chunk("word "), 1] * 99, {}, "upstream_total_timeout"),
        ([chunk("word "), 1] * 9, {"stalls": [(0.5, TOTAL + 2)]}, "upstream_total_timeout"),
        ([chunk("again"), chunk(finish="repetition"), DONE], {}, "upstream_http_502"),
        ([call('{"a":1},"b":2}'), chunk(finish="tool_calls"), DONE], {}, "upstream_malformed"),
        ([call("{}", name=""), chunk(finish="tool_calls"), DONE], {}, "upstream_malformed"),
        ([call('{"a"'), call(":1}", name="g"), chunk(finish="tool_calls"), DONE], {}, "upstream_malformed"),
        ([chunk("a"), chunk(finish="malformed_function_call"), DONE], {}, "upstream_http_502"),
        ([chunk("x" * 300_000)], {}, "upstream_event_too_large"),
        ([chunk("x" * 100_000)] * 5, {"stream": False}, "upstream_response_too_large"),
    ],
    ids=[
        "a long answer",
        "a slow reader",
        "a loop",
        "a garbled call",
        "a nameless call",
        "a renamed call",
        "a call that the vendor cannot read",
        "a huge event",
        "a huge reply",
    ],
)
def test_a_failure_that_a_client_can_bring_about_rests_no_target(steps, options, outcome):
    assert next_upstream_after(steps, **options) == (outcome, "a")


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [
        ([FOR_EVER], "upstream_total_timeout"),
        ([1, chunk("word"), FOR_EVER], "upstream_total_timeout"),
        ([chunk("word"), chunk(finish="abort"), DONE], "upstream_http_502"),
    ],
    ids=["silence", "a word and silence", "an abort"],
)
def test_the_targets_own_failure_does(steps, outcome):
    assert next_upstream_after(steps) == (outcome, "b")


def refusal(message):
    return [json.dumps({"error": {"message": message}}).encode()]


@pytest.mark.parametrize(
    ("status", "words", "value"),
    [
        (400, "Invalid value: VALUE", "insufficient credits"),
        (400, "Invalid value: 'VALUE'", "a' Credit balance too low 'b"),
        (400, "Invalid value: VALUE", "api_key"),
        (400, "Invalid value: VALUE", '{"message": "Wrong.", "param": "model"}'),
        (422, "Invalid value: model not found", "MODEL NOT FOUND"),
        (404, "File not found: VALUE", "余额不足"),
        (500, "404, message='Not Found', url='VALUE'", "https://pictures.example/a.png"),
        (500, "Cannot connect to host pictures.example:443 ssl:default", "https://pictures.example/a.png"),
    ],
)
def test_a_refusal_rests_its_target_unless_it_repeats_the_request(status, words, value):
    steps = refusal(words.replace("VALUE", value))
    assert next_upstream_after(steps, status, user=value)[-1] == "a"
    assert next_upstream_after(steps, status, user="someone")[-1] == "b"


def test_a_prompt_that_quotes_a_true_refusal_still_gets_the_next_target():
    words = "Your credit balance is too low."
    with World(gateway()) as world:
        world.script(a=Script(refusal(words), 400), b=ANSWERS)
        assert world.ask("pair", headers=OTHER, user=words).read().text == "ok"


@pytest.mark.parametrize(("taken", "rests"), [(TOTAL - 1, False), (1, True)])
def test_a_fallback_does_not_rest_for_time_that_the_target_before_it_took(taken, rests):
    with World(gateway()) as world:
        world.script(a=Script([taken, *refusal("Your input was flagged.")], 403), b=Script([FOR_EVER]))
        world.finish(*(world.begin("pair", headers=GREEDY) for _ in range(3)))
        assert world.outcomes == ["a: upstream_http_403", "b: upstream_total_timeout"]
        assert bool(world.worker.health.resting(world.loop.now)) == rests


def test_while_the_store_is_down_a_greedy_client_crowds_out_only_its_own_answer():
    with World(gateway(resume={"keep": 60, "max_bytes": 100_000})) as world:
        world.script(
            a=Script([chunk("x"), 2, chunk("x" * 98_000), 6, chat_stream(["."])]),
            b=Script([chunk("y"), 2, chunk("y" * 3_000), 6, chat_stream(["."])]),
        )
        asked = [("a/m", GREEDY | {"idempotency-key": "k"}), ("b/m", OTHER | {"idempotency-key": "k"})]
        clients = []
        for model, headers in asked:
            clients.append(world.begin(model, headers=headers, leaves_after=1))
            world.wait(0.5)
        with mock.patch.object(answers, "save", side_effect=StoreError("down")):
            world.wait(4)
        world.finish(*clients)
        world.wait(10)
        greedy, other = (world.ask(model, headers=headers).read() for model, headers in asked)
        assert (greedy.error, other.error, other.text) == ("answer_not_kept", None, "y" * 3_001 + ".")


@pytest.mark.parametrize("fields", [{"vendor_params": {"title": "x" * 9_000}}, {"novel": "x" * 9_000}])
def test_a_small_request_cannot_become_a_huge_one_by_repeating_its_settings(fields):
    with World(gateway()) as world:
        world.script(a=Script([b"{}"], 400))
        statuses = [
            world.post(
                "/v1/embeddings", {"model": "a/m", "input": ["a"] * count} | fields, headers=GREEDY
            ).status
            for count in (1_000, 900)
        ]
        assert (statuses, len(world.requests)) == ([413, 400], 1)
