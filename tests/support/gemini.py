"""Requests to Gemini's routes, and what comes of them."""

import json
import re

from adapters.json_values import encode, load
from app.apis.base import Url
from app.apis.gemini import GeminiApi
from tests.support.offline import adapter_for, read, sent_by
from tests.support.samples import CITY, sse

EVENTS, ARRAY, WHOLE = "streamGenerateContent?alt=sse", "streamGenerateContent", "generateContent"
WEATHER = {"functionDeclarations": [{"name": "get_weather", "parametersJsonSchema": CITY}]}
# The JavaScript SDK reads no further after anything else.
FRAME = re.compile(r"\s*data: ([^\n\r\u2028\u2029]*)\n\n")


def user(*parts):
    return {"role": "user", "parts": [{"text": part} if isinstance(part, str) else part for part in parts]}


def model(*parts):
    return user(*parts) | {"role": "model"}


def use(name="get_weather", city="Oslo", **fields):
    return {"functionCall": {"name": name, "args": {"city": city}, **fields}}


def result(output, name="get_weather", **fields):
    return {"functionResponse": {"name": name, "response": {"output": output}, **fields}}


def event(*parts, beside=None, **of_candidate):
    """One of Google's own."""
    return sse({"candidates": [{"content": model(*parts), **of_candidate}], **(beside or {})})


def accept(*history, name="m", method=EVENTS, headers=None, **fields):
    method, _, query = method.partition("?")
    url = Url(f"/v1beta/models/{name}:{method}", {"model": name}, query.encode())
    return GeminiApi().accept(
        load(encode({"contents": [user("Hi"), *history], **fields})), headers or {}, "id", url
    )


def send(upstream, *history, **fields):
    """`upstream` is an adapter or a vendor's name."""
    adapter = adapter_for(upstream) if isinstance(upstream, str) else upstream
    return sent_by(adapter, accept(*history, **fields)[0])


def written(vendor, body, method=EVENTS, choices=1, **fields):
    """The bytes that a client gets for an upstream's `body`."""
    outcome, writer = read(vendor, body, api="gemini", choices=choices), accept(method=method, **fields)[1]
    if method == WHOLE:
        return writer.whole(outcome.deltas)
    return writer.write(outcome.deltas) + (writer.fail(outcome.error) if outcome.error else b"")


def responses_in(body, method=EVENTS):
    """An error is the last of them."""
    if method != EVENTS:
        return json.loads(body) if method == ARRAY else [json.loads(body)]
    text, at, found = body.decode(), 0, []
    while frame := FRAME.match(text, at):
        found.append(json.loads(frame[1]))
        assert "error" not in found[-1]
        at = frame.end()
    return [*found, {"error": json.loads(rest)["error"]}] if (rest := text[at:].strip()) else found


def answer(vendor, body, method=EVENTS, **fields):
    return responses_in(written(vendor, body, method, **fields), method)


def candidates_in(responses, index=0):
    return [
        each for response in responses for each in response.get("candidates", ()) if each["index"] == index
    ]


def parts_in(responses, index=0):
    """Without those that say nothing."""
    parts = (part for candidate in candidates_in(responses, index) for part in candidate["content"]["parts"])
    return [part for part in parts if part != {"text": ""}]


def sdk_client(url, key="unused", seconds=30):
    from google import genai  # Slow to import, and many tests do without it.

    options = {"base_url": url, "timeout": int(seconds * 1000), "client_args": {"trust_env": False}}
    return genai.Client(vertexai=False, api_key=key, http_options=options)
