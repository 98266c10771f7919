"""Requests as the server's tests send them: through httpx, or byte by byte."""

import json
import socket
from contextlib import contextmanager
from http.client import HTTPResponse
from threading import Event

from prometheus_client.parser import text_string_to_metric_families

from tests.support.samples import DONE, HI, chat_stream, chunk

CHAT = "/v1/chat/completions"
HELLO = chat_stream(["Hello"])


def upstream_table(name, url, vendor="openai-compatible", more='api_key = "vendor-secret"'):
    """Its requests can be told from the others' by their path."""
    return f'[upstreams.{name}]\nvendor = "{vendor}"\nbase_url = "{url}/{name}"\n{more}\n'


def asked(upstream):
    return [f"{request.path.split('/')[1]}/{request.json['model']}" for request in upstream.requests]


def bearer(key):
    return {"authorization": f"Bearer {key}"}


def body(model="m", **fields):
    return {"model": model, "messages": HI, "stream": True, **fields}


def ask(gateway, model="m", headers=None, **fields):
    return gateway.http.post(CHAT, json=body(model, **fields), headers=headers)


def refusal(response):
    return response.status_code, response.json()["error"]["code"]


def is_whole(text):
    return '"finish_reason":"stop"' in text and text.endswith("data: [DONE]\n\n")


def last_frame(text):
    return json.loads(text.rstrip().rpartition("data: ")[2])


def play_paused(upstream):
    """An answer that stops half way, until the event is set."""
    upstream.play(chunk("First"), go_on := Event(), chunk(" and last", finish="stop") + DONE)
    return go_on


@contextmanager
def open_stream(gateway, model="m"):
    """Yields once the answer has begun. Call what it yields to read the answer to its end."""
    with gateway.http.stream("POST", CHAT, json=body(model)) as response:
        assert response.status_code == 200
        yield lambda: response.read().decode()


def connect(gateway):
    return socket.create_connection(("127.0.0.1", int(gateway.url.rpartition(":")[2])), timeout=30)


def head(*lines):
    usual = [f"POST {CHAT} HTTP/1.1", "host: localhost", "content-type: application/json"]
    return "\r\n".join([*usual, *lines, "", ""]).encode()


def raw_request(*lines, **fields):
    content = json.dumps(body(**fields)).encode()
    return head(f"content-length: {len(content)}", *lines) + content


def read_response(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read().decode()


def read_refusal(connection):
    status, text = read_response(connection)
    return status, json.loads(text)["error"]["code"]


def events(gateway, name):
    lines = [json.loads(line) for line in gateway.log.splitlines(True) if line.endswith("\n")]
    return [line for line in lines if line["event"] == name]


def samples(gateway, headers=None):
    text = gateway.http.get("/metrics", headers=headers).raise_for_status().text
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(gateway, name, **labels):
    return sum(s.value for s in samples(gateway) if s.name == name and labels.items() <= s.labels.items())
