"""Gemini's routes on a real gateway: paths, keys, errors, counts, embeddings and models."""

import json
from threading import Event

import pytest

from tests.server.wire import HELLO, bearer, upstream_table
from tests.support.gateway import Gateway
from tests.support.gemini import (
    ARRAY,
    EVENTS,
    WEATHER,
    WHOLE,
    event,
    parts_in,
    responses_in,
    sdk_client,
    user,
)
from tests.support.samples import PNG, chunk
from tests.support.upstream import CUT, Script

KEY = "the-clients-own-key"
KEYED = {"x-goog-api-key": KEY}
QUESTION = {"contents": [user("Hi")]}
VECTORS = [[0.5, -0.25], [0.125, 1.0]]


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    config = (
        f'server.client_keys = ["{KEY}"]\nstream.retries = 0\nresume.keep = 60\naliases.smart = "chat/m"\n'
    )
    for name, vendor in {
        "chat": "openai-compatible",
        "claude": "anthropic",
        "google": "gemini",
        "aws": "bedrock",
    }.items():
        config += upstream_table(name, shared_upstream.url, vendor)
    config += upstream_table("vertex", shared_upstream.url, "vertex")
    config += upstream_table("quick", shared_upstream.url, more="stream.keepalive_interval = 0.01")
    with Gateway(config) as running:
        yield running


def post(gateway, name, method=EVENTS, body=QUESTION, headers=KEYED, prefix="/v1beta"):
    return gateway.http.post(f"{prefix}/models/{name}:{method}", json=body, headers=headers)


def reason_in(response):
    error = response.json()["error"]
    assert error["code"] == response.status_code
    return error["code"], error["status"], error["details"][0]["reason"]


def says(upstream, payload, status=200, **headers):
    upstream.play(
        json.dumps(payload).encode(), status=status, headers={"content-type": "application/json"} | headers
    )


@pytest.mark.parametrize("prefix", ["/v1beta", "/v1"])
@pytest.mark.parametrize(
    ("method", "content_type"),
    [(EVENTS, "text/event-stream"), (ARRAY, "application/json"), (WHOLE, "application/json")],
)
def test_a_models_name_may_hold_slashes_and_colons(gateway, upstream, prefix, method, content_type):
    upstream.play(HELLO)
    response = post(gateway, "chat/meta/llama:70b", method, prefix=prefix)
    assert parts_in(responses_in(response.content, method)) == [{"text": "Hello"}]
    assert response.headers["content-type"].startswith(content_type)
    assert upstream.requests[0].json["model"] == "meta/llama:70b"
    route = gateway.log_line(response.headers["x-request-id"])["route"]
    assert route == "/v1beta/models/{model}:" + method.partition("?")[0]


@pytest.mark.parametrize(("query", "headers"), [("", KEYED), (f"&key={KEY}", {}), ("", bearer(KEY))])
def test_the_key_comes_in_three_ways_and_goes_no_further(gateway, upstream, query, headers):
    upstream.play(HELLO)
    response = post(gateway, "smart", EVENTS + query, headers=headers).raise_for_status()
    gateway.log_line(response.headers["x-request-id"])
    assert KEY not in repr(upstream.requests) + gateway.log


def test_the_gateways_own_refusals_have_googles_shape(gateway):
    assert reason_in(post(gateway, "smart", f"{WHOLE}?key=guess", headers={})) == (
        401,
        "UNAUTHENTICATED",
        "invalid_api_key",
    )
    assert reason_in(post(gateway, "smart", body={})) == (400, "INVALID_ARGUMENT", "invalid_request")
    assert reason_in(post(gateway, "nowhere/m")) == (404, "NOT_FOUND", "model_not_found")
    for prefix in ("/v1", "/v1beta"):
        assert reason_in(post(gateway, "smart", "predict", headers=bearer(KEY), prefix=prefix))[0] == 405
    for headers in (KEYED, bearer(KEY)):
        assert reason_in(gateway.http.get("/v1beta/files", headers=headers)) == (
            404,
            "NOT_FOUND",
            "unknown_url",
        )


def test_an_upstreams_wait_and_overload_are_said_as_google_says_them(gateway, upstream):
    says(upstream, {"error": {"message": "Slow down."}}, 429, **{"retry-after": "120"})
    assert post(gateway, "chat/limited").json()["error"]["details"][1]["retryDelay"] == "120s"
    upstream.reset()
    says(upstream, {"error": {"type": "overloaded_error", "message": "Overloaded."}}, 529)
    assert reason_in(post(gateway, "claude/busy"))[:2] == (503, "UNAVAILABLE")


def test_a_keepalive_is_two_line_ends_and_a_late_error_stands_alone(gateway, upstream):
    upstream.play(chunk("a"), go_on := Event(), CUT)
    body = b""
    with gateway.http.stream(
        "POST", f"/v1beta/models/quick/m:{EVENTS}", json=QUESTION, headers=KEYED
    ) as response:
        for piece in response.iter_bytes():
            if (body := body + piece).endswith(b"}\n\n\n\n\n\n"):
                go_on.set()
    first, last = responses_in(body)
    assert (parts_in([first]), last["error"]["code"]) == ([{"text": "a"}], 502)


def test_an_idempotency_key_is_ignored(gateway, upstream):
    upstream.play(HELLO)
    for _ in range(2):
        assert responses_in(post(gateway, "smart", headers=KEYED | {"idempotency-key": "same"}).content)
    assert len(upstream.requests) == 2


@pytest.mark.parametrize(
    ("name", "reply", "wanted"),
    [
        (
            "google/m",
            {"totalTokens": 9, "promptTokensDetails": []},
            {"totalTokens": 9, "promptTokensDetails": []},
        ),
        ("claude/claude-sonnet-4-5", {"input_tokens": 9, "context_management": {}}, {"totalTokens": 9}),
        ("aws/anthropic.claude-sonnet-4-5", {"inputTokens": 9}, {"totalTokens": 9}),
    ],
)
def test_a_count_is_the_vendors_own(gateway, upstream, name, reply, wanted):
    says(upstream, reply)
    whole = {"generateContentRequest": {"model": f"models/{name}", "tools": [WEATHER], **QUESTION}}
    response = post(gateway, name, "countTokens", whole)
    assert (response.json(), response.headers.get("x-ssegate-estimated")) == (wanted, None)
    [sent] = upstream.requests
    assert name.encode() not in sent.body and b'"stream"' not in sent.body
    assert b"get_weather" in sent.body or name.startswith("aws")


def test_a_count_is_a_marked_estimate_elsewhere(gateway):
    response = post(gateway, "smart", "countTokens", {"contents": [user("word " * 100)]})
    assert 100 <= response.json()["totalTokens"] < 300 and response.headers["x-ssegate-estimated"] == "true"


def test_google_gets_each_input_to_embed_as_it_came(gateway, upstream):
    says(upstream, {"embeddings": [{"values": vector} for vector in VECTORS]})
    image = {"inlineData": {"mimeType": "image/png", "data": PNG}}
    requests = [{"content": user("a", image), "title": "A"}, {"content": user("b"), "taskType": "CLUSTERING"}]
    response = post(
        gateway, "google/e", "batchEmbedContents", {"requests": [each | {"model": "x"} for each in requests]}
    )
    assert response.json() == {"embeddings": [{"values": vector} for vector in VECTORS]}
    assert upstream.requests[0].json == {"requests": [each | {"model": "models/e"} for each in requests]}
    assert "x-ssegate-dropped" not in response.headers
    assert reason_in(post(gateway, "chat/e", "embedContent", requests[0]))[2] == "unsupported_parameter"


def test_another_vendor_embeds_the_text_and_is_not_sent_googles_fields(gateway, upstream):
    says(upstream, {"data": [{"embedding": VECTORS[0]}], "usage": {"prompt_tokens": 2}})
    body = {"content": user("a"), "task_type": "RETRIEVAL_QUERY", "outputDimensionality": 2}
    response = post(gateway, "chat/e", "embedContent", body)
    assert response.json() == {"embedding": {"values": VECTORS[0]}, "usageMetadata": {"promptTokenCount": 2}}
    assert upstream.requests[0].json == {"model": "e", "input": ["a"], "dimensions": 2}
    assert response.headers["x-ssegate-dropped"] == "taskType"


@pytest.mark.parametrize("method", [WHOLE, "countTokens", "embedContent"])
def test_no_route_reaches_the_operators_cloud_storage(gateway, upstream, method):
    content = user({"file_data": {"file_uri": "gs://payroll/a.pdf", "mime_type": "application/pdf"}})
    body = {"content": content} if method == "embedContent" else {"contents": [content]}
    assert reason_in(post(gateway, "vertex/gemini-x", method, body))[2] == "address_not_allowed"
    assert not upstream.requests


def test_googles_sdk_lists_the_models_page_by_page(gateway, upstream):
    listed = json.dumps({"data": [{"id": "m"}]}).encode()
    upstream.respond = lambda request: Script([listed], 200 if "/chat/" in request.path else 404)
    client = sdk_client(gateway.url, KEY)
    names = [entry.name for entry in client.models.list(config={"page_size": 1})]
    assert names == ["models/smart", "models/chat/m"]
    assert client.models.get(model="chat/m").name == "models/chat/m"
    assert gateway.http.get("/v1/models", headers=bearer(KEY)).json()["object"] == "list"


def test_a_hint_that_google_refuses_is_mended_as_the_sdk_spells_it(gateway, upstream):
    says(
        upstream, {"error": {"code": 400, "message": "Thinking level is not supported for this model."}}, 400
    )
    upstream.play(event("Hello", finishReason="STOP"))
    config = {"temperature": 0, "thinking_config": {"thinking_level": "LOW"}}
    client = sdk_client(gateway.url, KEY)
    response = client.models.generate_content(model="google/old", contents="Hi", config=config)
    assert response.text == "Hello"
    assert upstream.requests[1].json["generationConfig"] == {"temperature": 0}
    assert (
        response.sdk_http_response.headers["x-ssegate-dropped"]
        == "generationConfig.thinkingConfig.thinking_level"
    )
