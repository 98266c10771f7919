"""The routes of the Messages API over real sockets, with Anthropic's SDK as the client."""

import json

import anthropic
import pytest

from tests.server.wire import upstream_table
from tests.support.answers import APIS
from tests.support.gateway import Gateway
from tests.support.messages import ON_BEDROCK, WEATHER, invoked, result, turn
from tests.support.samples import HI, anthropic_stream, chat_stream, chunk, typed

KEY, BOUND_KEY = "a-key-for-every-model", "a-key-for-one-model"
ASKED = {"max_tokens": 100, "messages": HI}


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    config = f"""
        server.client_keys = ["{KEY}"]
        stream.retries = 0
        aliases = {{ first = "chat/m", second = "chat/m", third = "chat/m" }}
        clients.bound = {{ keys = ["{BOUND_KEY}"], models = ["claude/m"] }}
    """
    vendors = {"chat": "openai-compatible", "claude": "anthropic", "bedrock": "bedrock"}
    config += "".join(upstream_table(name, shared_upstream.url, vendor) for name, vendor in vendors.items())
    config += upstream_table("plain", shared_upstream.url, "anthropic", 'api_key = "k"\nforward_headers = []')
    with Gateway(config) as running:
        yield running


def client_of(gateway, **key):
    http = anthropic.DefaultHttpxClient(trust_env=False)
    return anthropic.Anthropic(base_url=gateway.url, max_retries=0, http_client=http, **key)


@pytest.fixture
def client(gateway, clean_environment):
    return client_of(gateway, api_key=KEY)


def refuse(upstream, status, message):
    upstream.play(json.dumps({"error": {"message": message}}).encode(), status=status)


@pytest.mark.parametrize(
    "key",
    [{"api_key": KEY}, {"auth_token": KEY}, {"auth_token": KEY, "default_headers": {"x-api-key": "no"}}],
)
def test_the_key_comes_by_either_header_and_stays_here(gateway, upstream, key):
    upstream.play(anthropic_stream(["Hello"]))
    assert client_of(gateway, **key).messages.create(model="claude/m", **ASKED).content[0].text == "Hello"
    assert KEY not in str(upstream.requests[0].headers)


@pytest.mark.parametrize("api", APIS)
def test_each_api_is_served_without_v1_too(gateway, upstream, api):
    upstream.play(chat_stream(["Hello"]))
    path, question = APIS[api]
    headers = {"authorization": f"Bearer {KEY}"}
    answer = gateway.http.post(path.removeprefix("/v1"), json=question | {"model": "first"}, headers=headers)
    assert (answer.status_code, answer.text.count('"Hello"')) == (200, 1)


def test_a_wrong_key_is_refused_in_anthropics_shape_on_each_route(gateway):
    client = client_of(gateway, api_key="guess")
    for ask in (
        lambda: client.messages.create(model="first", **ASKED),
        lambda: client.messages.count_tokens(model="first", messages=HI),
        client.models.list,
    ):
        with pytest.raises(anthropic.AuthenticationError) as refusal:
            ask()
        assert (refusal.value.body["type"], refusal.value.body["error"]["code"]) == (
            "error",
            "invalid_api_key",
        )


@pytest.mark.parametrize(("model", "betas"), [("claude/m", "a-1"), ("plain/m", None), ("chat/m", None)])
def test_betas_go_once_and_only_where_they_are_known_and_allowed(client, upstream, model, betas):
    upstream.play((chat_stream if model == "chat/m" else anthropic_stream)(["Hello"]))
    client.beta.messages.create(model=model, betas=["a-1"], **ASKED)
    assert upstream.requests[0].headers.get("anthropic-beta") == betas


def test_a_refused_beta_and_limit_are_mended_and_remembered(client, upstream):
    refuse(upstream, 400, "Unexpected value(s) `b-2` for the `anthropic-beta` header.")
    refuse(upstream, 400, "max_tokens: 9000 > 8192, which is the maximum allowed number of output tokens")
    upstream.play(anthropic_stream(["Hello"]))
    for _ in range(2):
        create = client.beta.messages.with_raw_response.create
        answer = create(model="claude/old", betas=["a-1", "b-2"], max_tokens=9000, messages=HI)
        assert answer.headers["x-ssegate-adjusted"] == "anthropic-beta, max_tokens"
    sent = [(request.headers["anthropic-beta"], request.json["max_tokens"]) for request in upstream.requests]
    assert sent == [("a-1,b-2", 9000), ("a-1", 9000), ("a-1", 8192), ("a-1", 8192)]


def test_claude_on_bedrock_answers_through_invoke_model(client, upstream):
    upstream.play(invoked(anthropic_stream(["Hel", "lo"])))
    with client.messages.stream(model=f"bedrock/{ON_BEDROCK}", **ASKED) as stream:
        assert list(stream.text_stream) == ["Hel", "lo"]
    assert upstream.requests[0].headers["authorization"] == "Bearer vendor-secret"


@pytest.mark.parametrize(
    ("said", "shown"),
    [
        (
            "prompt is too long: 9 tokens > 8 maximum",
            "prompt is too long: 9 tokens > 8 maximum (upstream `chat`)",
        ),
        ("Input is too long.", "prompt is too long: upstream `chat`: Input is too long."),
    ],
)
def test_a_prompt_that_is_too_long_is_said_in_claudes_words(client, upstream, said, shown):
    refuse(upstream, 413, said)
    with pytest.raises(anthropic.BadRequestError) as refusal:
        client.messages.create(model="chat/m", **ASKED)
    assert refusal.value.body["error"]["message"] == shown


def test_an_overload_inside_a_200_is_a_529(client, upstream):
    upstream.play(typed("error", error={"type": "overloaded_error", "message": "Overloaded"}))
    with pytest.raises(anthropic.APIStatusError) as refusal:
        client.messages.create(model="claude/m", **ASKED)
    assert (refusal.value.status_code, refusal.value.body["error"]["type"]) == (529, "overloaded_error")


@pytest.mark.parametrize(
    ("model", "status", "is_estimate"),
    [("claude/m", 200, False), ("claude/m", 404, True), ("chat/m", 200, True)],
)
def test_a_count_is_the_vendors_or_is_marked(client, upstream, model, status, is_estimate):
    upstream.play(b'{"input_tokens": 4321}', status=status)
    answer = client.messages.with_raw_response.count_tokens(model=model, messages=HI)
    assert (answer.parse().input_tokens != 4321) == ("x-ssegate-estimated" in answer.headers) == is_estimate


def test_a_count_that_the_vendor_refuses_is_not_estimated(client, upstream):
    refuse(upstream, 400, "messages.0: it is wrong")
    with pytest.raises(anthropic.BadRequestError, match="it is wrong"):
        client.messages.count_tokens(model="claude/m", messages=HI)


def test_the_sdk_pages_through_the_models(client, upstream):
    upstream.play(b'{"data": [], "modelSummaries": []}', status=404)
    pages = [[model.id for model in page.data] for page in client.models.list(limit=2).iter_pages()]
    assert (pages[0], pages[1][0]) == (["first", "second"], "third")
    assert [model.id for model in client.models.list(before_id="third", limit=1).data] == ["second"]
    assert client.models.retrieve("first").display_name == "first"


@pytest.mark.parametrize(
    "fields", [{"fallbacks": [{"model": "dear"}]}, {"tools": [{"type": "advisor_20260301", "model": "dear"}]}]
)
def test_a_bound_key_reaches_no_other_model(gateway, upstream, fields):
    with pytest.raises(anthropic.PermissionDeniedError):
        client_of(gateway, api_key=BOUND_KEY).messages.create(model="claude/m", extra_body=fields, **ASKED)
    assert not upstream.requests


def test_the_demo_runs_a_tool_loop():
    asked = {"model": "demo/tool", "max_tokens": 100, "tools": [WEATHER]}
    with Gateway() as demo:
        ask = client_of(demo, api_key="unused").messages.create
        first = ask(messages=HI, **asked)
        history = [*HI, turn("assistant", *first.content), turn("user", result(first.content[-1].id))]
        second = ask(messages=[*history, {"role": "system", "content": "A note."}], **asked)
    assert (first.stop_reason, second.stop_reason) == ("tool_use", "end_turn")


def test_the_sdk_gets_claudes_details_its_limits_and_a_request_id(client, upstream):
    details = {"error_code": "thread_not_found", "unsupported": ["x"]}
    error = {"type": "error", "error": {"type": "not_found_error", "message": "Gone.", "details": details}}
    limits = {"anthropic-priority-input-tokens-remaining": "5", "anthropic-fast-output-tokens-limit": "7"}
    upstream.play(json.dumps(error).encode(), status=404, headers=limits)
    with pytest.raises(anthropic.NotFoundError) as refusal:
        client.messages.create(model="claude/m", **ASKED)
    headers = refusal.value.response.headers
    assert refusal.value.body["error"]["details"] == details
    assert refusal.value.request_id == headers["x-request-id"]
    assert {name: headers.get(name) for name in limits} == limits


def test_a_cut_tells_the_client_to_ask_again(client, upstream):
    upstream.play(chunk("a"))
    with pytest.raises(anthropic.APIStatusError, match="Try your request again"):
        list(client.messages.create(model="chat/m", stream=True, **ASKED))
