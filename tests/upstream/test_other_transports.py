"""httpx's own transport, and its mock, in the place of the gateway's."""

import asyncio
import gzip
import json
import socket
from contextlib import asynccontextmanager

import httpx
import pytest

from app.server.application import Gateway
from app.settings.load import validated
from tests.server.wire import CHAT, HELLO, body, is_whole, last_frame, refusal
from tests.support.samples import chunk
from tests.support.upstream import CUT, FOR_EVER

pytestmark = [pytest.mark.anyio, pytest.mark.usefixtures("clean_environment")]


@asynccontextmanager
async def client_of(transport, url="http://vendor.invalid", **stream):
    main = {"vendor": "openai-compatible", "base_url": url, "api_key": "vendor-secret"}
    settings = validated({"upstreams": {"main": main}, "stream": {"retries": 0, **stream}})
    asgi = httpx.ASGITransport(Gateway(settings, transport=transport))
    async with transport, httpx.AsyncClient(transport=asgi, base_url="http://localhost") as client:
        yield client


async def test_httpxs_transport_streams_answers_over_one_connection(upstream):
    upstream.play(HELLO, headers={"X-Request-Id": "theirs"})
    async with client_of(httpx.AsyncHTTPTransport(), upstream.url) as client:
        for _ in range(2):
            response = await client.post(CHAT, json=body())
            assert is_whole(response.text) and response.headers["x-ssegate-upstream-request-id"] == "theirs"
            await asyncio.sleep(0.2)  # The body ends a little after the answer.
    first, second = upstream.requests
    assert first.json["model"] == "m" and first.headers["authorization"] == "Bearer vendor-secret"
    assert first.port == second.port


async def test_with_httpxs_transport_the_text_before_a_cut_arrives_and_then_an_error(upstream):
    upstream.play(chunk("Before"), CUT)
    async with client_of(httpx.AsyncHTTPTransport(), upstream.url) as client:
        text = (await client.post(CHAT, json=body())).text
    assert "Before" in text and last_frame(text)["error"]["code"] == "upstream_truncated"


async def test_with_httpxs_transport_a_timeout_closes_the_upstream(upstream):
    upstream.play(chunk("Before"), FOR_EVER)
    async with client_of(httpx.AsyncHTTPTransport(), upstream.url, network_timeout=0.3) as client:
        assert "upstream_network_timeout" in (await client.post(CHAT, json=body())).text
        assert await asyncio.to_thread(upstream.requests[0].was_left.wait, 20)


async def test_with_httpxs_transport_a_closed_port_is_unreachable():
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        async with client_of(httpx.AsyncHTTPTransport(), url) as client:
            assert refusal(await client.post(CHAT, json=body())) == (502, "upstream_unreachable")


@pytest.mark.parametrize(
    "reply",
    [{"content": HELLO}, {"content": gzip.compress(HELLO), "headers": {"Content-Encoding": "gzip"}}],
    ids=["plain", "gzip"],
)
async def test_a_mock_transport_sees_the_request_and_gives_the_answer(reply):
    def respond(request):
        assert request.headers["host"] == "vendor.invalid" and json.loads(request.content)["stream"]
        return httpx.Response(200, **reply)

    async with client_of(httpx.MockTransport(respond)) as client:
        assert is_whole((await client.post(CHAT, json=body())).text)


async def test_a_mock_transport_gives_a_vendors_error_and_a_document():
    def respond(request):
        if request.url.path.endswith("/embeddings"):
            return httpx.Response(200, json={"data": [{"index": 0, "embedding": [0.5]}]})
        return httpx.Response(400, json={"error": {"message": "No.", "code": "theirs"}})

    async with client_of(httpx.MockTransport(respond)) as client:
        assert refusal(await client.post(CHAT, json=body())) == (400, "theirs")
        vectors = await client.post("/v1/embeddings", json={"model": "m", "input": "a"})
        assert vectors.json()["data"][0]["embedding"] == [0.5]


@pytest.mark.parametrize(
    ("failure", "expected"),
    [
        (httpx.ConnectError, (502, "upstream_unreachable")),
        (httpx.ProxyError, (502, "upstream_unreachable")),
        (httpx.ConnectTimeout, (504, "upstream_unreachable")),
        (httpx.ReadTimeout, (504, "upstream_network_timeout")),
        (httpx.RemoteProtocolError, (502, "upstream_truncated")),
        (httpx.WriteError, (502, "upstream_truncated")),
    ],
)
async def test_httpxs_errors_become_ours_without_their_text(failure, expected):
    def respond(_):
        raise failure("private.example")

    async with client_of(httpx.MockTransport(respond)) as client:
        response = await client.post(CHAT, json=body())
    assert refusal(response) == expected and "private.example" not in response.text
