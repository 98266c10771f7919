"""A client that sends the same request again, and reads its answer event by event."""

import json
import re
import uuid
from contextlib import contextmanager
from itertools import islice

from app.apis import APIS
from tests.server.wire import CHAT, bearer, upstream_table
from tests.support.gateway import Gateway

ROUTES = [path for path, api in APIS.items() if api.is_resumable]
RESPONSES = "/v1/responses"
PROMPT = "A prompt that must not be stored."


def resuming_gateway(upstream, store="", env=None, stream="", tables="", **resume):
    """`chat/m` speaks Chat Completions, and `claude/m` Messages. The clients' keys are `one` and `two`."""
    limits = "".join(f"{name} = {value}\n" for name, value in ({"keep": 60} | resume).items())
    config = f"""
        clients = {{ one = {{ keys = ["one"] }}, two = {{ keys = ["two"] }} }}
        [stream]\nretries = 0\n{stream}
        [resume]\n{limits}
        {store}
        {tables}
        {upstream_table("chat", upstream.url)}
        {upstream_table("claude", upstream.url, "anthropic")}
    """
    return Gateway(config, env)


def sdk(gateway):
    return gateway.openai.with_options(api_key="one")


class Question:
    def __init__(self, route=CHAT, key=None, **fields):
        self.route = route
        self.key = uuid.uuid4().hex if key is None else key
        messages = [{"role": "user", "content": PROMPT}]
        prompt = {"input": messages} if route == RESPONSES else {"messages": messages, "max_tokens": 4000}
        self.body = {"model": "chat/m", "stream": True, **prompt, **fields}

    def headers(self, after=None, client="one"):
        """`after` is the last event that the client has."""
        last = {"last-event-id": id_of(after)} if after else {}
        return bearer(client) | {"idempotency-key": self.key} | last

    def ask(self, gateway, after=None, client="one"):
        return gateway.http.post(self.route, json=self.body, headers=self.headers(after, client))

    def events(self, gateway, after=None):
        return list(events_in([self.ask(gateway, after).raise_for_status().content]))

    @contextmanager
    def open(self, gateway, after=None):
        """Yields the events as they come. At the block's end, the client leaves."""
        with gateway.http.stream("POST", self.route, json=self.body, headers=self.headers(after)) as response:
            yield events_in(response.raise_for_status().iter_bytes())

    def leave_after(self, gateway, until, after=None):
        """The events up to the one with these bytes in it, or as many as a number says."""
        with self.open(gateway, after) as events:
            return list(islice(events, until)) if isinstance(until, int) else up_to(until, events)


def events_in(pieces):
    """Without keepalives."""
    rest = b""
    for piece in pieces:
        *events, rest = (rest + piece).split(b"\n\n")
        yield from (re.sub(rb"\A(: keepalive\n)+", b"", event) for event in events)
    assert not rest.replace(b": keepalive\n", b"")


def up_to(marker, events):
    seen = []
    while not seen or marker not in seen[-1]:
        seen.append(next(events))
    return seen


def id_of(event):
    found = re.match(rb"id: (.+)\n", event)
    return found and found[1].decode()


def answer_of(events):
    """The id of the request that made the answer."""
    return id_of(events[0]).partition("-")[0]


def data_of(event):
    data = re.search(rb"^data: (.*)", event, re.MULTILINE)[1]
    return {"type": "[DONE]"} if data == b"[DONE]" else json.loads(data)


def outcome(events):
    """The text on any of the APIs, and the error's code. Asserts that it ends in just one of the two ways."""
    text, endings = "", []
    for data in map(data_of, events):
        match data:
            case {"choices": [{"delta": {"content": piece}}]} | {"delta": {"text": piece}}:
                text += piece
            case {"type": "response.output_text.delta", "delta": piece}:
                text += piece
            case {"type": "[DONE]" | "response.completed" | "message_stop"}:
                endings.append(None)
            case {"error": {"code": code}}:
                endings.append(code)
    [ending] = endings
    return text, ending
