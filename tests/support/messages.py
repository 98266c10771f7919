"""The Messages API on both sides of the gateway: what a client sends and gets, and what Claude may send."""

import json
import re
from base64 import b64encode

from adapters.json_values import encode, load
from app.apis.messages import MessagesApi
from tests.support.aws import encode_frame
from tests.support.offline import adapter_for, read, sent_by
from tests.support.responses import events_in
from tests.support.samples import CITY, HI

WEATHER = {"name": "get_weather", "input_schema": CITY}
SEARCH = {"type": "web_search_20250305", "name": "web_search"}
CACHED = {"cache_control": {"type": "ephemeral"}}
ON_BEDROCK = "us.anthropic.claude-sonnet-4-6"


def text(words, **fields):
    return {"type": "text", "text": words, **fields}


def use(call_id="toolu_1", **fields):
    return {"type": "tool_use", "id": call_id, "name": "get_weather", "input": {"city": "Oslo"}, **fields}


def result(call_id="toolu_1", content="Sunny", **fields):
    return {"type": "tool_result", "tool_use_id": call_id, "content": content, **fields}


def turn(role, *blocks, **fields):
    return {"role": role, "content": list(blocks), **fields}


def accept(headers=None, **fields):
    body = {"model": "some-model", "max_tokens": 1000, "messages": HI, **fields}
    return MessagesApi().accept(load(encode(body)), headers or {}, "0123456789abcdef01234567")


def sent_for(adapter, **fields):
    """What goes upstream for a Messages request with these fields."""
    return sent_by(adapter_for(adapter) if isinstance(adapter, str) else adapter, accept(**fields)[0])


def frames_for(adapter, body, **fields):
    """What a client gets of this reply, a delta at a time."""
    _, writer = accept(**fields)
    outcome = read(adapter, body, api="messages", writer=writer)
    frames = b"".join(writer.write([delta]) for delta in outcome.deltas) if outcome.deltas[1:] else b""
    return frames + (writer.fail(outcome.error) if outcome.error else b"")


def events_for(adapter, body, **fields):
    check_order(events := events_in(frames_for(adapter, body, **fields)))
    return events


def message_for(adapter, body, **fields):
    """For a client without `stream`."""
    return json.loads(accept(**fields)[1].whole(read(adapter, body, api="messages").deltas))


def check_order(events):
    letters = {"message_start": "M", "message_delta": "D", "message_stop": "S", "error": "E"}
    letters |= {"content_block_start": "(", "content_block_delta": ".", "content_block_stop": ")"}
    order = "".join(letters.get(event["type"], "") for event in events)
    assert re.fullmatch(r"E|M(\(\.*\))*(DS|(\(\.*)?E)", order), order
    closed = 0
    for event in events:
        assert event.get("index", closed) == closed
        closed += event["type"] == "content_block_stop" and not event.get("incomplete")


def invoked(stream):
    """Claude's events as Bedrock's InvokeModel sends them."""
    headers = {":event-type": "chunk", ":message-type": "event"}
    chunks = (
        {"bytes": b64encode(data).decode(), "p": "abc"} for data in re.findall(rb"\ndata: (.*)", stream)
    )
    return b"".join(encode_frame(headers, encode(chunk)) for chunk in chunks)
