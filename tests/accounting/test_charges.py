"""Whole requests and what they are charged, in millionths of a dollar, on the simulated clock."""

import json
from types import SimpleNamespace

import pytest

from tests.accounting.replies import chat
from tests.simulation.client import APIS, Client
from tests.simulation.world import World, gateway_for, upstream
from tests.support.samples import DONE, chunk, sse
from tests.support.upstream import CUT, FOR_EVER, Script

pytestmark = pytest.mark.usefixtures("fixed_prices")

COUNTS = {"prompt_tokens": 1000, "completion_tokens": 100}
PROMPT_ESTIMATE = 5  # Of "Hi".


@pytest.fixture(scope="module")
def gateway():
    upstreams = {
        **{name: upstream(name) for name in ("a", "b", "unpriced")},
        **{name: upstream(name, name) for name in ("openai", "azure", "openrouter", "gemini")},
        "held": upstream("held", stream={"hold": "answer"}),
        "going": upstream("going", prefill="vllm", stream={"continuations": 1}),
    }
    aliases = {"mixed": ["unpriced/m", "a/m"], "hedged": {"fallbacks": ["a/m", "b/m"], "hedge_after": 1}}
    prices = {f"{name}/m": {"input": 1, "output": 10} for name in ("a", "b", "held", "going", "gemini")}
    return gateway_for({"upstreams": upstreams, "aliases": aliases, "prices": prices})


@pytest.fixture
def world(gateway):
    with World(gateway) as world:
        yield world


def cost(world):
    charge = world.records[-1].charge
    return charge.dollars and round(charge.dollars * 1e6, 3), charge.is_estimate


def posted(world, path, model, reply, **fields):
    whole = Script([json.dumps(reply).encode()], headers={"content-type": "application/json"})
    world.script(**{model.partition("/")[0]: whole})
    client = Client(SimpleNamespace(request=lambda body: (f"/v1/{path}", body)), {"model": model, **fields})
    world.finish(world.start(client))
    assert client.status == 200, client.content
    return cost(world)


@pytest.mark.parametrize("stream", [True, False])
@pytest.mark.parametrize("api", APIS)
def test_every_attempt_is_charged_the_same_on_each_api(world, api, stream):
    whole, cut = Script([chat(COUNTS)]), Script([chunk("four"), CUT])
    empty = Script([chunk(finish="stop") + sse({"choices": [], "usage": COUNTS}) + DONE])
    for model, scripts, expected in [
        ("a/m", {"a": whole}, (2000, False)),
        ("a/m", {"a": [Script([b"busy"], status=503), whole]}, (2000, False)),
        ("a/m", {"a": [empty, whole]}, (4000, False)),
        ("hedged", {"a": Script([FOR_EVER]), "b": whole}, (2000 + PROMPT_ESTIMATE, True)),
        ("held/m", {"held": [cut, whole]}, (2000 + PROMPT_ESTIMATE + 10, True)),
    ]:
        world.script(**scripts)
        assert world.ask(model, api, stream).status == 200
        assert cost(world) == expected, model


def test_a_continued_answer_is_charged_for_both_parts(world):
    world.script(going=[Script([chunk("four"), CUT]), Script([chat(COUNTS)])])
    world.ask("going/m")
    assert cost(world) == (2000 + PROMPT_ESTIMATE + 10, True)


def test_a_sum_that_leaves_out_an_attempt_with_no_price_is_an_estimate(world):
    world.script(unpriced=Script([chunk(role="assistant"), CUT]), a=Script([chat(COUNTS)]))
    world.ask("mixed")
    assert cost(world) == (2000, True)


def test_the_running_count_of_an_answer_that_the_gateway_stops_is_not_final(world):
    text = {"content": {"parts": [{"text": "word" * 10 + "f"}]}}
    world.script(
        gemini=Script(
            [
                sse(
                    {
                        "candidates": [text],
                        "usageMetadata": {"promptTokenCount": 1000, "candidatesTokenCount": 1},
                    }
                ),
                FOR_EVER,
            ]
        )
    )
    world.ask("gemini/m", stop=list("αβγδεf"))
    assert cost(world) == (1000 + 10 * 10, True)


def test_embeddings_have_the_price_of_the_model_that_answered_or_the_vendors_figure(world):
    reply = {
        "data": [{"embedding": [1.0]}],
        "model": "text-embedding-3-large",
        "usage": {"prompt_tokens": 1000},
    }
    assert posted(world, "embeddings", "azure/text-embedding-3-small", reply, input="a") == (130, False)
    reply["usage"]["cost"] = 0.0002
    assert posted(world, "embeddings", "openrouter/maker/new", reply, input="a") == (200, False)


@pytest.mark.parametrize(
    ("second", "expected"),
    [(["busy", 30], (1030, True)), ([None], (1000, True)), ([30], (1030, False))],
    ids=["retried", "uncounted", "counted"],
)
def test_each_batch_of_embeddings_is_charged_once(world, second, expected):
    def reply(count, tokens, *pause):
        if tokens == "busy":
            return Script([*pause, b"busy"], status=503)
        body = {"embeddings": [{"values": [1.0]}] * count, "usageMetadata": {"promptTokenCount": tokens}}
        return Script([*pause, json.dumps(body).encode()])

    world.script(gemini=[reply(100, 1000), *(reply(1, tokens, 1) for tokens in second)])
    body = {"model": "gemini/m", "input": ["a"] * 101}
    world.finish(world.start(Client(SimpleNamespace(request=lambda body: ("/v1/embeddings", body)), body)))
    assert cost(world) == expected


@pytest.mark.parametrize(
    ("path", "model", "usage", "expected"),
    [
        ("rerank", "a/m", {"total_tokens": 1000}, (1000, False)),
        ("rerank", "openrouter/m", {"total_tokens": 1000, "cost": 0.002}, (2000, False)),
        ("images/generations", "unpriced/m", {"cost_in_usd_ticks": 200_000_000}, (20_000, True)),
        ("images/generations", "a/m", {"output_tokens": 100, "total_tokens": 100}, (1000, True)),
        ("audio/transcriptions", "openrouter/m", {"input_tokens": 9, "cost": 0.002}, (2000, False)),
        ("audio/transcriptions", "openai/whisper-1", {"type": "duration", "seconds": 60}, (6000, True)),
    ],
)
def test_a_forwarded_reply_is_charged_all_that_it_reports(world, path, model, usage, expected):
    reply = {"text": "", "data": [{"url": "u"}], "results": [], "usage": usage}
    assert posted(world, path, model, reply) == expected
