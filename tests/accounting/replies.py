"""Replies that report a given usage, and what the gateway charges for them."""

import json
from base64 import b64encode
from datetime import UTC, datetime
from functools import lru_cache
from unittest.mock import patch

import pytest

from adapters.errors import GatewayError
from app.accounting.charges import charge_of
from app.accounting.prices import Prices
from app.results import AttemptResult
from app.settings.root import Settings
from tests.support.aws import encode_frame
from tests.support.offline import pipeline_for
from tests.support.samples import DONE, anthropic_block, sse, typed

VENDORS = ("openai", "openai-responses", "azure", "openrouter", "anthropic", "bedrock", "cohere", "gemini")
UPSTREAMS = {
    **{vendor: {"vendor": vendor} for vendor in VENDORS},
    "local": {"vendor": "openai-compatible"},
    "ollama": {"vendor": "ollama"},
    "perplexity": {"vendor": "perplexity"},
    "dashscope": {"vendor": "dashscope"},
    "vertex": {"vendor": "vertex", "project": "p", "location": "global"},
    "europe": {"vendor": "vertex", "project": "p", "location": "europe-west4"},
}
PROMPT_ESTIMATE = 100


@pytest.fixture(scope="module")
def fixed_prices():
    """The table has prices that change on a date."""
    with patch("app.accounting.prices.time", datetime(2026, 12, 15, 12, tzinfo=UTC).timestamp):
        yield


@lru_cache
def _configured(prices):
    usual = {"base_url": "http://127.0.0.1:9", "api_key": "unused"}
    settings = Settings(
        upstreams={name: usual | own for name, own in UPSTREAMS.items()}, prices=json.loads(prices)
    )
    return settings, Prices(settings.prices, settings.upstreams)


def prices_with(entries=None):
    return _configured(json.dumps(entries or {}))[1]


def attempt_with(target, body, api="chat"):
    upstream, _, model = target.partition("/")
    adapter = _configured("{}")[0].upstreams[upstream].adapter()
    if upstream in ("vertex", "europe") and model.startswith("claude"):
        adapter = _configured("{}")[0].upstreams["anthropic"].adapter()
    pipeline, error = pipeline_for(adapter, api=api), None
    try:
        pipeline.feed(body)
        pipeline.close()
    except GatewayError as failure:
        error = failure
    answer = pipeline.normalizer
    return AttemptResult(
        upstream=upstream, vendor=upstream, model=model, started=0, ended=1, request_bytes=400, status=200,
        error=error, answered_model=answer.start.model, finish_reason=answer.finish_reason,
        usage=answer.usage, bill=pipeline.bill(), output_size=answer.output_size,
    )  # fmt: skip


def charged(target, body, prices=None):
    """Millionths of a dollar, and whether they are an estimate. It must be the same for every client API."""
    results = set()
    for api in ("chat", "responses", "messages", "gemini"):
        charge = charge_of([attempt_with(target, body, api)], PROMPT_ESTIMATE, prices_with(prices))
        results.add((charge.dollars and round(charge.dollars * 1e6, 3), charge.is_estimate))
    [result] = results
    return result


def chat(usage, **top):
    choice = {"index": 0, "delta": {"content": "a"}, "finish_reason": "stop"}
    return sse({"id": "c", "choices": [choice], **top}) + sse({"choices": [], "usage": usage, **top}) + DONE


def responses(usage, *items, ending="completed", **top):
    message = {"type": "message", "id": "m", "content": [{"type": "output_text", "text": "a"}]}
    begun = typed("response.created", response={"id": "r", "model": top.get("model"), "service_tier": "auto"})
    last = {"status": ending, "output": [*items, message], "usage": usage, **top}
    return begun + typed(f"response.{ending}", response=last)


def claude(usage, *blocks, model=None, **ending):
    """As from Anthropic, the cache's lifetimes come only in the first event, and iterations in the last."""
    first = {name: value for name, value in usage.items() if name not in ("iterations", "server_tool_use")}
    last = {name: value for name, value in usage.items() if name != "cache_creation"}
    return b"".join(
        [
            typed("message_start", message={"id": "m", "model": model, "usage": first}),
            *(anthropic_block(index, block) for index, block in enumerate(blocks)),
            typed("message_delta", delta={"stop_reason": "end_turn"} | ending, usage=last),
            typed("message_stop"),
        ]
    )


def gemini(usage, model=None, **candidate):
    fields = {"content": {"parts": [{"text": "a"}]}, "finishReason": "STOP"} | candidate
    return sse({"candidates": [fields], "modelVersion": model, "usageMetadata": usage})


def aws(kind, **fields):
    return encode_frame({":message-type": "event", ":event-type": kind}, json.dumps(fields).encode())


def converse(**metadata):
    text = aws("contentBlockDelta", contentBlockIndex=0, delta={"text": "a"})
    return text + aws("messageStop", stopReason="end_turn") + aws("metadata", **metadata)


def invoked(stream):
    """A stream of Claude's, as Bedrock's InvokeModel wraps it."""
    events = (line.removeprefix(b"data: ") for line in stream.splitlines() if line.startswith(b"data: "))
    return b"".join(aws("chunk", bytes=b64encode(event).decode()) for event in events)


def dashscope(usage):
    return sse({"output": {"text": "a", "finish_reason": "stop"}, "usage": usage})


def cohere(usage, finish="COMPLETE"):
    text = typed("content-delta", delta={"message": {"content": {"text": "a"}}})
    return text + typed("message-end", delta={"finish_reason": finish, "usage": usage})
