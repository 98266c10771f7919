import base64
import json
import socket
import struct
import threading

import pytest

from tests.support.gateway import Gateway, wait_for
from tests.support.upstream import CUT, FOR_EVER, Script


def reply(*vectors, **fields):
    data = [{"index": at, "embedding": vector} for at, vector in enumerate(vectors)]
    return json.dumps({"data": data, **fields}).encode()


def by_length(request):
    """Each input's vector tells which input it is for."""
    inputs = request.json["input"]
    return Script([reply(*([len(each), 0.5] for each in inputs), usage={"prompt_tokens": len(inputs)})])


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    def section(name, extra="", vendor="openai-compatible"):
        return (
            f'[upstreams.{name}]\nvendor = "{vendor}"\nbase_url = "{shared_upstream.url}/{name}"\n{extra}\n'
        )

    config = f"""
        aliases.either = ["claude/a", "small/a", "up/other", "up/a"]
        server.public_metrics = true
        clients.all.keys = ["unused"]
        clients.bound = {{ keys = ["bound"], models = ["up/a"] }}
        {section("up", 'api_key = "sk-very-secret"')}
        stream.retries = 0
        {section("small", "embedding_batch_size = 2")}
        stream.max_response_bytes = 2000
        {section("hasty", "stream = { network_timeout = 0.1, retries = 0 }")}
        {section("claude", vendor="anthropic")}
        {section("google", vendor="gemini")}
    """
    with Gateway(config) as gateway:
        gateway.http.headers["authorization"] = "Bearer unused"
        yield gateway


@pytest.fixture
def embed(gateway, upstream):
    return lambda given="Hi", model="up/a", **fields: gateway.http.post(
        "/v1/embeddings", json={"model": model, "input": given, **fields}
    )


def vectors(response):
    return [entry["embedding"] for entry in response.raise_for_status().json()["data"]]


def failure(response):
    return response.status_code, response.json()["error"]["code"]


def test_a_string_gives_one_vector_with_usage_a_log_line_and_metrics(embed, upstream, gateway):
    upstream.play(reply([0.25, -1], usage={"prompt_tokens": 3}), headers={"x-request-id": "theirs"})
    response = embed(dimensions=2, user="u", vendor_params={"input_type": "query"})
    assert response.json() == {
        "object": "list",
        "data": [{"object": "embedding", "index": 0, "embedding": [0.25, -1.0]}],
        "model": "a",
        "usage": {"prompt_tokens": 3, "total_tokens": 3},
    }
    [sent] = upstream.requests
    assert (sent.path, sent.headers["authorization"]) == ("/up/embeddings", "Bearer sk-very-secret")
    assert sent.json == {"model": "a", "input": ["Hi"], "dimensions": 2, "user": "u", "input_type": "query"}
    assert response.headers["x-ssegate-upstream-request-id"] == "theirs"
    line = gateway.log_line(response.headers["x-request-id"])
    assert (line["route"], line["upstream"], line["prompt_tokens"]) == ("/v1/embeddings", "up", 3)
    assert 'gen_ai_operation_name="embeddings"' in gateway.http.get("/metrics").text


def test_the_sdk_gets_its_base64_from_an_upstream_that_sends_numbers(gateway, upstream):
    upstream.respond = by_length
    answer = gateway.openai.embeddings.with_raw_response.create(model="up/a", input=["a", "你好"])
    assert isinstance(json.loads(answer.text)["data"][0]["embedding"], str)
    assert [entry.embedding for entry in answer.parse().data] == [[1, 0.5], [2, 0.5]]
    assert "encoding_format" not in upstream.requests[0].json


def test_an_upstreams_base64_becomes_numbers(embed, upstream):
    upstream.play(reply(base64.b64encode(struct.pack("<2f", 1.5, -2)).decode()))
    assert vectors(embed()) == [[1.5, -2]]


@pytest.mark.parametrize(("given", "sent"), [([1, 2, 3], [[1, 2, 3]]), ([[1], [2, 3]], [[1], [2, 3]])])
def test_token_arrays_pass_to_a_compatible_upstream_and_are_refused_elsewhere(embed, upstream, given, sent):
    upstream.respond = by_length
    assert len(vectors(embed(given))) == len(sent)
    assert failure(embed(given, "google/m")) == (400, "unsupported_parameter")
    assert [request.json["input"] for request in upstream.requests] == [sent]


@pytest.mark.parametrize(
    ("indexes", "expected"), [([1, 0], [[2], [1]]), ([1, None], [[2], [1]]), ([0, 0], [[1], [2]])]
)
def test_vectors_are_put_in_the_order_of_their_indexes(embed, upstream, indexes, expected):
    upstream.play(reply(data=[{"index": index, "embedding": [at]} for at, index in enumerate(indexes, 1)]))
    assert vectors(embed(["a", "b"])) == expected


def test_batches_are_joined_in_order_also_when_the_first_comes_last(embed, upstream):
    last_was_asked = threading.Event()

    def respond(request):
        if len(request.json["input"]) == 1:
            last_was_asked.set()
        return Script([last_was_asked] * ("x" in request.json["input"]) + by_length(request).steps)

    upstream.respond = respond
    response = embed(["x" * length for length in range(1, 12)], "small/a")
    assert vectors(response) == [[length, 0.5] for length in range(1, 12)]
    assert (len(upstream.requests), response.json()["usage"]["prompt_tokens"]) == (6, 11)


def test_a_retry_does_not_ask_again_for_a_batch_that_came(embed, upstream):
    def respond(request):
        is_first_try = [each.json["input"] for each in upstream.requests].count(["last"]) == 1
        return (
            Script([b"busy"], 503)
            if request.json["input"] == ["last"] and is_first_try
            else by_length(request)
        )

    upstream.respond = respond
    inputs = [str(number) for number in range(16)]
    assert len(vectors(embed([*inputs, "last"], "small/a"))) == 17
    assert len(upstream.requests) <= 9 + 4  # Those that were under way with the one that failed.


def test_an_alias_moves_on_and_never_mixes_two_models_vectors(embed, upstream):
    def respond(request):
        if request.path.startswith("/up"):
            return by_length(request)
        return Script([b"{}"], 404) if request.json["input"] == ["ccc"] else Script([reply([9, 9], [9, 9])])

    upstream.respond = respond
    response = embed(["a", "bb", "ccc"], "either")
    assert vectors(response) == [[1, 0.5], [2, 0.5], [3, 0.5]]
    assert (response.headers["x-ssegate-upstream"], response.json()["model"]) == ("up", "a")


@pytest.mark.parametrize(
    "body",
    [
        reply([1.0]),
        reply([1.0], [1.0], [1.0]),
        reply([1.0], [1.0, 2.0]),
        reply([], []),
        reply([1.0], None),
        reply([1.0], [None]),
        reply([1.0], ["1"]),
        reply([[1.0]], [[1.0]]),
        reply([1.0], [float("nan")]),
        reply([1.0], [1e300]),
        reply([1.0], "AAA="),
        reply([1.0], "not base64"),
        reply([1.0], base64.b64encode(struct.pack("<f", float("nan"))).decode()),
        reply(data=[{"index": 1, "embedding": [1]}] * 2),
        b"{}",
        b"<html>",
    ],
)
def test_missing_or_misshapen_vectors_are_an_error(embed, upstream, body):
    upstream.play(body)
    assert failure(embed(["a", "b"], encoding_format="base64")) == (502, "upstream_malformed")


def test_an_upstream_that_ignores_dimensions_is_an_error(embed, upstream):
    upstream.play(reply([1, 2, 3]))
    assert "have 3 numbers, and `dimensions` is 2" in embed(dimensions=2).json()["error"]["message"]


def test_a_cut_reply_is_an_error(embed, upstream):
    upstream.play(reply([1, 2])[:20], CUT)
    assert failure(embed()) == (502, "upstream_truncated")


@pytest.mark.parametrize("status", [200, 429])
def test_a_vendors_error_keeps_its_words_without_our_key(embed, upstream, status):
    upstream.play(b'{"error":{"message":"sk-very-secret is spent","code":"quota"}}', status=status)
    response = embed()
    assert failure(response) == (429, "quota")
    assert response.json()["error"]["message"] == "upstream `up`: [redacted] is spent"


def test_the_limit_of_size_is_for_all_batches_together(embed, upstream):
    upstream.play(reply([0.5] * 100, [0.5] * 100))
    assert failure(embed(["a"] * 6, "small/a")) == (502, "upstream_response_too_large")


def test_a_silent_upstream_times_out(embed, upstream):
    upstream.play(FOR_EVER)
    assert failure(embed(model="hasty/a")) == (504, "upstream_network_timeout")


def test_a_client_that_leaves_ends_every_batch(gateway, upstream):
    upstream.play(FOR_EVER)
    body = json.dumps({"model": "small/a", "input": ["leaving"] * 20})
    head = f"POST /v1/embeddings HTTP/1.1\r\nauthorization: Bearer unused\r\ncontent-length: {len(body)}"

    def asked():
        return [request for request in upstream.requests if b"leaving" in request.body]

    with socket.create_connection((gateway.http.base_url.host, gateway.http.base_url.port)) as client:
        client.sendall(f"{head}\r\nhost: localhost\r\n\r\n{body}".encode())
        wait_for(lambda: len(asked()) == 4)
    assert [request.was_left.wait(20) for request in asked()] == [True] * 4


@pytest.mark.parametrize(
    ("fields", "param"),
    [
        *(({"given": bad}, "input") for bad in (None, "", [], 7, ["a"] * 16_385)),
        *(({"given": bad}, "input[1]") for bad in (["a", 1], [1, "a"], [[1], []], [1, -1], ["a", None])),
        ({"dimensions": 0}, "dimensions"),
        ({"encoding_format": "int8"}, "encoding_format"),
        ({"vendor_params": {"model": "b"}}, "vendor_params"),
        ({"model": "claude/a"}, "model"),
    ],
)
def test_a_bad_request_names_its_field(embed, fields, param):
    response = embed(**fields)
    assert (response.status_code, response.json()["error"]["param"]) == (400, param)


@pytest.mark.parametrize("fields", [{"model": "up/b"}, {"model": "up/a", "models": ["b"]}])
def test_a_bound_key_reaches_no_other_model(gateway, fields):
    headers = {"authorization": "Bearer bound"}
    response = gateway.http.post("/v1/embeddings", json={"input": "Hi", **fields}, headers=headers)
    assert failure(response) == (403, "model_not_allowed")
