"""Vertex's addresses and credentials. Its bodies and streams are Gemini's, and are tested with those."""

import asyncio
import json
import sys
import threading

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.errors import UpstreamError
from tests.support.gateway import Gateway
from tests.support.offline import BASE_URL, adapter_for, build
from tests.support.samples import HI, sse
from tests.support.upstream import Script

pytestmark = pytest.mark.usefixtures("clean_environment")

GLOBAL = "https://aiplatform.googleapis.com"
PARIS = "https://europe-west9-aiplatform.googleapis.com"
STREAM = "publishers/google/models/m:streamGenerateContent?alt=sse"


def url(base_url=None, model="m", **options):
    return build(adapter_for("vertex", base_url, **options), model).url


@pytest.mark.parametrize(
    ("location", "host"),
    [("global", GLOBAL), ("europe-west9", PARIS), ("eu", "https://aiplatform.eu.rep.googleapis.com")],
)
def test_the_host_follows_the_location_and_the_location_the_host(location, host):
    expected = f"{host}/v1beta1/projects/p/locations/{location}/{STREAM}"
    assert url(project="p", location=location) == url(host, project="p") == expected


def test_googles_variables_fill_in_for_settings(clean_environment):
    clean_environment.update(GOOGLE_CLOUD_PROJECT="env ", GOOGLE_CLOUD_LOCATION="Europe-West9")
    assert url() == f"{PARIS}/v1beta1/projects/env/locations/europe-west9/{STREAM}"
    assert url(project="p", location="global") == f"{GLOBAL}/v1beta1/projects/p/locations/global/{STREAM}"


def test_a_variable_that_is_no_location_is_named(clean_environment):
    clean_environment["GOOGLE_CLOUD_LOCATION"] = "europe west/9"
    with pytest.raises(ValueError, match="GOOGLE_CLOUD_LOCATION"):
        url()


def test_without_a_project_it_is_express_mode():
    assert url() == f"{GLOBAL}/v1beta1/{STREAM}"


@pytest.mark.parametrize("rest", ["", "/publishers/google", f"/{STREAM}", "/endpoints/openapi"])
def test_a_pasted_address_keeps_its_project_and_location(rest):
    pasted = f"{PARIS}/v1/projects/p/locations/europe-west9{rest}"
    assert url(pasted) == f"{PARIS}/v1beta1/projects/p/locations/europe-west9/{STREAM}"


@pytest.mark.parametrize(
    ("model", "resource"),
    [
        ("google/m", "publishers/google/models/m"),
        ("publishers/google/models/m", "publishers/google/models/m"),
        ("endpoints/123", "endpoints/123"),
        ("endpoints/../../x", "endpoints/..%2F..%2Fx"),
        ("projects/other/x", "publishers/google/models/projects%2Fother%2Fx"),
    ],
)
def test_a_model_stays_inside_the_project(model, resource):
    scope = f"{GLOBAL}/v1beta1/projects/p/locations/global"
    assert url(model=model, project="p") == f"{scope}/{resource}:streamGenerateContent?alt=sse"


def test_the_model_list_is_outside_the_project_and_paged():
    adapter = adapter_for("vertex", project="p")
    names = ["gemini-3-pro", "imagen-4", "text-embedding-005"]
    models = [{"name": f"publishers/google/models/{name}"} for name in names]
    page = adapter.read_models({"publisherModels": models, "nextPageToken": "next"})
    assert page.names == ["gemini-3-pro", "text-embedding-005"]
    expected = f"{BASE_URL}/v1beta1/publishers/google/models?pageSize=100&pageToken=next"
    assert adapter.models_request(page.next_cursor).url == expected


def embedding_requests(model, texts):
    asked = EmbeddingRequest(model, texts, 8, vendor_params={"task_type": "CLUSTERING"})
    requests = adapter_for("vertex").embedding_requests(asked, model)
    return [(request.url.rpartition(":")[2], json.loads(request.body)) for request in requests]


def test_older_embedding_models_take_predict():
    _, last = embedding_requests("text-embedding-005", list("abcdefghij"))
    instances = [{"content": "j", "task_type": "CLUSTERING"}]
    assert last == ("predict", {"instances": instances, "parameters": {"outputDimensionality": 8}})
    prediction = {"embeddings": {"values": [0.5], "statistics": {"token_count": 2.0}}}
    embeddings = adapter_for("vertex").read_embeddings({"predictions": [prediction] * 2})
    assert (embeddings.vectors, embeddings.prompt_tokens) == ([[0.5], [0.5]], 4)


def test_gemini_embedding_models_take_one_text_at_a_time():
    config = {"embedContentConfig": {"outputDimensionality": 8, "taskType": "CLUSTERING"}}
    assert embedding_requests("gemini-embedding-001", ["a", "b"]) == [
        ("embedContent", {"content": {"parts": [{"text": text}]}, **config}) for text in "ab"
    ]
    assert adapter_for("vertex").read_embeddings({"embedding": {"values": [0.5]}}).vectors == [[0.5]]


# Credentials


@pytest.fixture(scope="module")
def private_key():
    key = rsa.generate_private_key(65537, 2048)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    return key.private_bytes(pem, form, serialization.NoEncryption()).decode()


@pytest.fixture
def key_file(clean_environment, tmp_path, upstream, private_key):
    """Of a service account whose token server is `upstream`."""
    account = {
        "type": "service_account",
        "project_id": "p",
        "client_email": "test@p.invalid",
        "private_key": private_key,
        "token_uri": f"{upstream.url}/token",
    }
    (path := tmp_path / "account.json").write_text(json.dumps(account))
    clean_environment["GOOGLE_APPLICATION_CREDENTIALS"] = str(path)
    return path


def token(value, seconds=3600):
    return json.dumps({"access_token": value, "expires_in": seconds}).encode()


async def bearer(adapter):
    return (await adapter.credentials(UpstreamRequest(BASE_URL), None))["authorization"]


async def until(condition):
    async with asyncio.timeout(20):
        while not await condition():
            await asyncio.sleep(0.005)


def test_a_key_needs_neither_a_project_nor_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "google.auth.transport.requests", None)
    adapter = adapter_for("vertex")
    adapter.verify(has_key=True)
    assert asyncio.run(adapter.credentials(UpstreamRequest(BASE_URL), "k")) == {"x-goog-api-key": "k"}
    with pytest.raises(ValueError, match="`project`"):
        adapter.verify(has_key=False)
    with pytest.raises(ValueError, match=r"ssegate\[google\]"):
        adapter_for("vertex", project="p").verify(has_key=False)


def test_a_key_pasted_in_place_of_its_path_is_refused_and_not_shown(clean_environment):
    clean_environment["GOOGLE_APPLICATION_CREDENTIALS"] = '{"private_key": "secret"}'
    with pytest.raises(ValueError, match="GOOGLE_APPLICATION_CREDENTIALS") as refusal:
        adapter_for("vertex", project="p").verify(has_key=False)
    assert "secret" not in str(refusal.value)


def test_one_renewal_serves_all_who_wait_and_outlives_the_one_who_began_it(key_file, upstream):
    upstream.play(may_answer := threading.Event(), token("t1"))

    async def was_asked():
        return upstream.requests

    async def run():
        adapter = adapter_for("vertex", project="p")
        first, *others = [asyncio.create_task(bearer(adapter)) for _ in range(20)]
        await until(was_asked)  # Were the loop blocked, this would never run.
        first.cancel()
        may_answer.set()
        return [*await asyncio.gather(*others), await bearer(adapter)]

    assert asyncio.run(run()) == ["Bearer t1"] * 20
    assert len(upstream.requests) == 1


def test_a_token_near_its_end_serves_while_the_next_is_fetched(key_file, upstream):
    upstream.play(token("old", seconds=120))
    upstream.play(may_answer := threading.Event(), token("new"))

    async def run():
        adapter = adapter_for("vertex", project="p")
        meanwhile = [await bearer(adapter) for _ in range(3)]
        may_answer.set()

        async def is_renewed():
            return await bearer(adapter) == "Bearer new"

        await until(is_renewed)
        return meanwhile

    assert asyncio.run(run()) == ["Bearer old"] * 3
    assert len(upstream.requests) == 2


def test_a_refusal_reaches_each_request_with_its_reason_and_the_next_one_tries_again(key_file, upstream):
    upstream.play(b'{"error": "invalid_grant", "error_description": "Not signed: hunter2"}', status=400)
    upstream.play(token("t1"))

    async def run():
        adapter = adapter_for("vertex", project="p")
        errors = await asyncio.gather(bearer(adapter), bearer(adapter), return_exceptions=True)
        return errors, await bearer(adapter)

    (one, other), later = asyncio.run(run())
    assert (one.code, one.transient, later) == ("upstream_credentials", False, "Bearer t1")
    assert one.message.endswith("gave no access token: invalid_grant")
    assert one is not other and one.message == other.message


@pytest.mark.parametrize(
    ("status", "reply"), [(400, b"assertion=hunter2"), (200, b'{"id_token": "hunter2"}')]
)
def test_a_token_servers_reply_is_never_quoted(key_file, upstream, status, reply):
    upstream.play(reply, status=status)
    with pytest.raises(UpstreamError, match=r"gave no access token: RefreshError$"):
        asyncio.run(bearer(adapter_for("vertex", project="p")))


@pytest.mark.parametrize("content", ["", "[]", '{"type": "service_account"}'])
def test_a_broken_key_file_is_a_credentials_error(key_file, content):
    key_file.write_text(content)
    with pytest.raises(UpstreamError, match="Google credentials gave no access token"):
        asyncio.run(bearer(adapter_for("vertex", project="p")))


def test_the_gateway_streams_from_vertex_with_a_service_account(key_file, upstream):
    answer = sse({"candidates": [{"content": {"parts": [{"text": "Hello"}]}, "finishReason": "STOP"}]})
    upstream.respond = lambda request: Script([token("t1") if request.path == "/token" else answer])
    config = f'[upstreams.v]\nvendor = "vertex"\nbase_url = "{upstream.url}"\nproject = "p"\n'
    variables = {"GOOGLE_APPLICATION_CREDENTIALS": str(key_file), "GOOGLE_CLOUD_QUOTA_PROJECT": "payer"}
    with Gateway(config, variables) as gateway:
        reply = gateway.http.post("/v1/chat/completions", json={"model": "v/m", "messages": HI})
    assert reply.json()["choices"][0]["message"]["content"] == "Hello"
    _, chat = upstream.requests
    assert chat.path == f"/v1beta1/projects/p/locations/global/{STREAM}"
    assert (chat.headers["authorization"], chat.headers["x-goog-user-project"]) == ("Bearer t1", "payer")


@pytest.mark.parametrize("tier", ["flex", "priority"])
def test_the_service_tier_goes_in_a_header(tier):
    sent = build(adapter_for("vertex", project="p"), "gemini-3.5-flash", service_tier=tier)
    assert sent.headers == {"x-vertex-ai-llm-shared-request-type": tier}
    assert "serviceTier" not in sent.body and not sent.dropped
