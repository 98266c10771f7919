"""A request is freed when it ends, however it ends. The garbage collector would come too late for prompts.

The seeds check this too, for answers. Here are the other jobs, and the real server and connections.
"""

import gc
import tracemalloc

import pytest

from tests.simulation.world import gateway_for, upstream
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import HI, chat_stream, chunk, sse
from tests.support.upstream import CUT, FOR_EVER, Script

# Python runs this as it starts. At SIGUSR1 the gateway says how many requests it still holds.
PROBE = """
import gc, signal
gc.disable()
def report(*_):
    print("probe", sum(type(thing).__name__ == "Record" for thing in gc.get_objects()), flush=True)
signal.signal(signal.SIGUSR1, report)
"""
ERROR = b'{"error": {"message": "No."}}'
AT_ONCE = {
    "whole": Script([chat_stream(["a"])]),
    "refused": Script([ERROR], 400),
    "rate limit": Script([ERROR], 429),
    "cut early": Script([CUT]),
    "not gzip": Script([b"plain"], headers={"content-encoding": "gzip"}),
}
LATER = {
    "cut late": Script([chunk("a"), 1, CUT]),
    "error event": Script([chunk("a"), 1, sse({"error": {"message": "No."}}), FOR_EVER]),
    "wrong shape": Script([chunk("a"), 1, sse({"choices": [7]}), FOR_EVER]),
    "silent": Script([chunk("a"), FOR_EVER]),
    "no terminator": Script([chunk("a"), chunk(finish="stop"), FOR_EVER]),
    "refusal that stalls": Script([ERROR[:9], FOR_EVER], 503),
}
QUESTIONS = {
    "stream": ("/v1/chat/completions", {"messages": HI, "stream": True}),
    "body": ("/v1/chat/completions", {"messages": HI}),
    "responses": ("/v1/responses", {"input": "Hi", "stream": True}),
    "embeddings": ("/v1/embeddings", {"input": ["One", "Two"]}),
    "count": ("/v1/responses/input_tokens", {"input": "Hi"}),
    "forwarded": ("/v1/completions", {"prompt": "Hi", "stream": True}),
}


@pytest.fixture(scope="module")
def gateway():
    upstreams = {"a": upstream("a", "openai", embedding_batch_size=1)}
    aliases = {"pair": {"fallbacks": ["a/first", "a/second"], "hedge_after": 2}}
    return gateway_for({"stream": {"retries": 0}, "upstreams": upstreams, "aliases": aliases})


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize("leaves_after", [None, 3])
@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("reply", AT_ONCE | LATER)
def test_whatever_the_upstream_and_the_client_do(world, no_collector, reply, question, leaves_after):
    world.script(a=(AT_ONCE | LATER)[reply])
    path, fields = QUESTIONS[question]
    client = world.post(path, {"model": "pair"} | fields, leaves_after=leaves_after)
    world.wait(2)
    assert world.requests and all(sent.ended_at is not None for sent in world.requests)
    assert all(task.done() for task in world.loop.tasks) and not world.loop.timers
    world.loop.tasks.clear()
    assert not client.is_still_held


def test_a_stream_holds_no_copy_of_what_was_sent_once_it_has_output(world):
    world.script(a=LATER["silent"])
    tracemalloc.start()
    try:
        client = world.begin("a/m", leaves_after=3, user="x" * 100_000)
        world.wait(1)
        world.requests[0].body = b""  # The simulated upstream has the very same object.
        ours = tracemalloc.take_snapshot().filter_traces([tracemalloc.Filter(True, "*/adapters/*")])
    finally:
        tracemalloc.stop()
    world.finish(client)
    assert all(trace.size < 100_000 for trace in ours.traces)


@pytest.fixture(scope="module")
def server(shared_upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    (folder / "sitecustomize.py").write_text(PROBE)
    config = f'[upstreams.a]\nvendor = "openai"\nbase_url = "{shared_upstream.url}"\napi_key = "key"\n'
    config += '[stream]\nretries = 0\n[aliases]\npair = ["a/first", "a/second"]\n'
    with Gateway(config, {"PYTHONPATH": str(folder)}) as running:
        yield running


def held(server):
    return server.ask_probe()[0]


@pytest.mark.parametrize("question", ["stream", "embeddings"])
@pytest.mark.parametrize("reply", AT_ONCE)
def test_over_real_sockets(server, shared_upstream, reply, question):
    shared_upstream.respond = lambda _: AT_ONCE[reply]
    path, fields = QUESTIONS[question]
    server.http.post(path, json={"model": "pair"} | fields)
    wait_for(lambda: held(server) == 0, 10)


@pytest.mark.parametrize("fields", [{"messages": 7}, {"messages": HI, "model": ""}, {"messages": HI, "n": 0}])
def test_when_the_request_is_refused(server, fields):
    server.http.post("/v1/chat/completions", json={"model": "pair"} | fields)
    wait_for(lambda: held(server) == 0, 10)


def test_an_open_request_is_held_until_its_client_hangs_up(server, shared_upstream):
    shared_upstream.respond = lambda _: LATER["silent"]
    question = {"model": "a/m", "messages": HI, "stream": True}
    with server.http.stream("POST", "/v1/chat/completions", json=question):
        assert held(server) == 1
    wait_for(lambda: held(server) == 0, 10)
