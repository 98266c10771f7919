"""What may and may not pass from one attempt to the next, over real sockets."""

import json

import pytest

from tests.server.wire import HELLO, upstream_table
from tests.support.answers import APIS, ask
from tests.support.gateway import Gateway
from tests.support.samples import DONE, anthropic_block, chunk, sse, typed
from tests.support.upstream import CUT, Script

KEY = "sk-live/4f9Qz+Lm2Xw7Rt0Bv5Nc8Hd1Jk6Ps3Ya9Ue"
OPENING = typed("message_start", message={"id": "msg_1", "model": "claude"})
SEARCH = {"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": {}}


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    def table(name, vendor, more=""):
        return upstream_table(name, shared_upstream.url, vendor, f'api_key = "{KEY}"\n{more}')

    config = """
        aliases.mixed = ["groq/m", "spare/m", "other/m"]
        aliases.searching = ["claude/m", "other/m"]
    """
    config += table("groq", "groq") + table("spare", "groq") + table("other", "openai-compatible")
    config += table("claude", "anthropic")
    with Gateway(config + table("exact", "openai-compatible", "stream.mend_requests = false")) as gateway:
        yield gateway


def test_vendor_params_go_to_their_own_vendor_alone(gateway, upstream):
    busy = Script([b"{}"], 503)
    upstream.respond = lambda request: Script([HELLO]) if request.path.startswith("/other") else busy
    assert ask(gateway, "chat", "mixed", vendor_params={"own": 1}).text == "Hello"
    assert [request.json.get("own") for request in upstream.requests] == [1, 1, None]


@pytest.mark.parametrize("is_streamed", [True, False])
def test_a_vendors_own_tool_is_not_run_twice(gateway, upstream, is_streamed):
    upstream.play(OPENING + anthropic_block(0, SEARCH), CUT)
    answer = ask(gateway, "chat", "searching", is_streamed)
    assert "was cut" in answer.error and len(upstream.requests) == 1


def refuse_seed(request):
    error = {"message": "Unsupported parameter: 'seed'.", "param": "seed", "code": "unsupported_parameter"}
    return Script([json.dumps({"error": error}).encode()], 400) if "seed" in request.json else Script([HELLO])


def test_a_refused_hint_is_left_out_and_remembered_for_that_model(gateway, upstream):
    upstream.respond = refuse_seed
    answers = [ask(gateway, "chat", model, seed=1) for model in ("other/a", "other/a", "other/b")]
    assert [answer.text for answer in answers] == ["Hello"] * 3
    assert ["seed" in request.json for request in upstream.requests] == [True, False, False, True, False]
    assert gateway.log_line(answers[0].request_id)["mended"] == ["other: seed"]


def test_a_mend_that_did_not_help_is_not_remembered(gateway, upstream):
    failure = Script([b'{"error": {"message": "No such model."}}'], 404)
    upstream.respond = lambda request: refuse_seed(request) if "seed" in request.json else failure
    assert "No such model" in ask(gateway, "chat", "other/c", seed=1).error
    ask(gateway, "chat", "other/c", seed=1)
    assert ["seed" in request.json for request in upstream.requests] == [True, False, True, False]


def test_mending_can_be_turned_off(gateway, upstream):
    upstream.respond = refuse_seed
    assert "'seed'" in ask(gateway, "chat", "exact/m", seed=1).error


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "script",
    [
        *(Script([b"x" * length + KEY.encode()], 400) for length in (470, 1970, 7970)),
        Script([b'{"detail": [{"input": "%b"}]}' % KEY.replace("/", r"\/").encode()], 422),
        Script([b"Bad key %b" % KEY.replace("+", r"\u002b").encode()], 400),
        Script([sse({"error": {"message": "No.", "code": KEY, "type": KEY, "param": KEY}})]),
        Script([chunk("Hi", "stop").replace(b'"m"', b'"%b"' % KEY.encode()) + DONE]),
        Script([chunk("Hi") + sse({"choices": []}, KEY), CUT]),
        Script([chunk("Hi", KEY) + DONE], headers={"x-request-id": KEY}),
    ],
)
def test_no_part_of_an_echoed_key_reaches_the_client_or_the_log(gateway, upstream, script, api):
    upstream.respond = lambda request: script
    answer = ask(gateway, api, "other/m")
    shown = json.dumps([answer.events, gateway.log_line(answer.request_id)])
    assert not any(KEY[at : at + 10] in shown for at in range(len(KEY) - 10))
