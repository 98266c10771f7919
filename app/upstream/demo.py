"""The `demo` upstream: no model, but a script in Anthropic's format, with its bytes cut mid-character."""

import re
from collections.abc import Iterator

import httpx

from adapters.catalog.model_rules import ModelOverride
from adapters.json_values import Json, decode, encode
from app.settings.stream import StreamSettings
from app.settings.upstream import UpstreamSettings
from app.upstream.playback import Playback, Read

SETTINGS = UpstreamSettings.model_construct(
    vendor="anthropic",
    base_url="http://demo.invalid",
    prefill="anthropic",
    models={"cut": ModelOverride(prefill=False)},
    stream=StreamSettings(continuations=1),
)

LABEL = "This is ssegate's demo: a script, not a model. "
PACE = 0.015
SILENCE = 20.0
MODELS = {
    "text": "Its bytes were cut inside characters, and these still came whole: naïve, 你好, 🌍.",
    "tool": "It now calls a tool.",
    "silence": f"It now says nothing for {SILENCE:.0f} seconds, and keepalives hold the connection. ",
    "cut": "Its connection is about to break, so you get an error and no finish: the answer is",
    "continued": "Its connection breaks in the middle of this",
    "overloaded": "It answers with this error, so that an alias can show its fallback.",
}
CONTINUATION = " sentence. The gateway handed that text back, and the rest came in the same stream."

Step = bytes | float  # An event, or a pause.


class DemoTransport(httpx.AsyncBaseTransport):
    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        if request.method == "GET":
            return _json(200, {"data": [{"id": name} for name in MODELS]})
        body = decode(request.read())
        if (model := body["model"]) not in MODELS:
            message = f"the demo's models are {', '.join(MODELS)}"
            return _json(404, {"error": {"code": "model_not_found", "message": message}})
        if request.url.path.endswith("/count_tokens"):
            return _json(404, {"error": {"message": "the demo has no tokenizer"}})
        if model == "overloaded":
            return _json(529, {"error": {"type": "overloaded_error", "message": LABEL + MODELS[model]}})
        last = next(
            (turn for turn in reversed(body["messages"]) if turn["role"] != "system"), body["messages"][-1]
        )
        is_cut = model == "cut" or (model == "continued" and last["role"] != "assistant")
        playback = Playback(_cut_up(_script(model, last, is_cut)), is_cut=is_cut)
        return httpx.Response(200, headers={"content-type": "text/event-stream"}, stream=playback)


def _json(status: int, payload: Json) -> httpx.Response:
    body = Playback([(0, encode(payload))])
    return httpx.Response(status, headers={"content-type": "application/json"}, stream=body)


def _script(model: str, last: Json, is_cut: bool) -> Iterator[Step]:
    """`last` is the request's last message, system entries aside."""
    blocks = last["content"] if isinstance(last["content"], list) else []
    has_result = any(block["type"] == "tool_result" for block in blocks)
    calls_tool = model == "tool" and not has_result
    yield _event("message_start", message={"model": f"demo/{model}"})
    yield _event("content_block_start", index=0, content_block={"type": "text", "text": ""})
    if model == "continued" and not is_cut:
        yield from _words(CONTINUATION)
    else:
        yield from _words(LABEL + ("It got the tool's result." if has_result else MODELS[model]))
    if is_cut:
        return
    if model == "silence":
        yield SILENCE
        yield from _words("Here is the rest.")
    yield _event("content_block_stop", index=0)
    if calls_tool:
        yield _event(
            "content_block_start", index=1, content_block={"type": "tool_use", "name": "get_weather"}
        )
        for piece in ('{"ci', 'ty": "Zü', 'rich"}'):
            yield _event(
                "content_block_delta", index=1, delta={"type": "input_json_delta", "partial_json": piece}
            )
        yield _event("content_block_stop", index=1)
    yield _event("message_delta", delta={"stop_reason": "tool_use" if calls_tool else "end_turn"})
    yield _event("message_stop")


def _words(text: str) -> Iterator[bytes]:
    for word in re.findall(r" ?\S+ ?", text):
        yield _event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})


def _event(kind: str, **fields: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), encode({"type": kind, **fields}))


def _cut_up(steps: Iterator[Step]) -> Iterator[Read]:
    at = 0.0
    for step in steps:
        if isinstance(step, bytes):
            for piece in re.split(rb"(?<=[\xc0-\xff])", step):  # After the first byte of each wide character.
                yield (at := at + PACE), piece
        else:
            at += step
