"""A request is freed when it ends, however it ends. The garbage collector would come too late for prompts."""

from contextlib import suppress

import httpx
import pytest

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
REPLIES = {
    "whole": Script([chat_stream(["a"])]),
    "refused": Script([ERROR], 400),
    "rate limit": Script([ERROR], 429),
    "cut early": Script([CUT]),
    "cut late": Script([chunk("a"), 0.02, CUT]),
    "error event": Script([chunk("a"), 0.02, sse({"error": {"message": "No."}}), FOR_EVER]),
    "wrong shape": Script([chunk("a"), 0.02, sse({"choices": [7]}), FOR_EVER]),
    "silent": Script([chunk("a"), FOR_EVER]),
    "not gzip": Script([b"plain"], headers={"content-encoding": "gzip"}),
}
QUESTIONS = {
    "stream": ("chat/completions", {"messages": HI, "stream": True}),
    "body": ("chat/completions", {"messages": HI}),
    "responses": ("responses", {"input": "Hi", "stream": True}),
    "embeddings": ("embeddings", {"input": "Hi"}),
}


@pytest.fixture(scope="module")
def gateway(shared_upstream, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probe")
    (folder / "sitecustomize.py").write_text(PROBE)
    config = "[stream]\nretries = 0\n"
    for name, seconds in {"hasty": 0.3, "patient": 60}.items():
        config += f'[upstreams.{name}]\nvendor = "openai"\nbase_url = "{shared_upstream.url}"\n'
        config += f'api_key = "key"\nstream.network_timeout = {seconds}\n'
    config += '[aliases]\npair = ["hasty/first", "hasty/second"]\n'
    with Gateway(config, {"PYTHONPATH": str(folder)}) as running:
        yield running


def held(gateway):
    return gateway.ask_probe()[0]


def assert_freed(gateway, route, fields, **options):
    with suppress(httpx.ReadTimeout):
        gateway.http.post(f"/v1/{route}", json={"model": "pair"} | fields, **options)
    wait_for(lambda: held(gateway) == 0, 10)


@pytest.mark.parametrize("question", QUESTIONS)
@pytest.mark.parametrize("reply", REPLIES)
def test_whatever_the_upstream_does(gateway, upstream, reply, question):
    upstream.respond = lambda _: REPLIES[reply]
    assert_freed(gateway, *QUESTIONS[question])


@pytest.mark.parametrize("question", QUESTIONS)
def test_when_the_client_leaves(gateway, upstream, question):
    upstream.play(FOR_EVER)
    assert_freed(gateway, *QUESTIONS[question], timeout=0.1)


@pytest.mark.parametrize("fields", [{"messages": 7}, {"messages": HI, "model": ""}, {"messages": HI, "n": 0}])
def test_when_the_request_is_refused(gateway, fields):
    assert_freed(gateway, "chat/completions", fields)


def test_the_probe_sees_an_open_request(gateway, upstream):
    upstream.play(chunk("a"), FOR_EVER)
    question = {"model": "patient/m", "messages": HI, "stream": True}
    with gateway.http.stream("POST", "/v1/chat/completions", json=question):
        assert held(gateway) == 1
