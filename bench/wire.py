"""Upstream events with the fields, and so the size, that the vendors' own have."""

from dataclasses import dataclass

from msgspec.json import encode


@dataclass(frozen=True)
class Wire:
    opening: bytes
    text: bytes  # One event, with a slot for its text.
    closing: bytes


def openai_chunk(delta: dict[str, object], finish: str | None = None) -> bytes:
    chunk = {
        "id": "chatcmpl-C9x2bench0000000000000000001",
        "object": "chat.completion.chunk",
        "created": 1760000000,
        "model": "gpt-4o-2024-08-06",
        "service_tier": "default",
        "system_fingerprint": "fp_0000000000",
        "choices": [{"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}],
    }
    return b"data: %b\n\n" % encode(chunk)


def openai_closing(finish: str) -> bytes:
    return openai_chunk({}, finish) + b"data: [DONE]\n\n"


def anthropic_event(kind: str, **fields: object) -> bytes:
    return b"event: %b\ndata: %b\n\n" % (kind.encode(), encode({"type": kind, **fields}))


ANTHROPIC_MESSAGE = {
    "id": "msg_01",
    "type": "message",
    "role": "assistant",
    "model": "claude-sonnet-4-5",
    "content": [],
    "stop_reason": None,
    "usage": {"input_tokens": 9, "output_tokens": 1},
}

WIRES = {
    "anthropic": Wire(
        anthropic_event("message_start", message=ANTHROPIC_MESSAGE)
        + anthropic_event("content_block_start", index=0, content_block={"type": "text", "text": ""}),
        anthropic_event("content_block_delta", index=0, delta={"type": "text_delta", "text": "%b"}),
        anthropic_event("content_block_stop", index=0)
        + anthropic_event("message_delta", delta={"stop_reason": "end_turn"}, usage={"output_tokens": 9})
        + anthropic_event("message_stop"),
    ),
    "openai": Wire(
        openai_chunk({"role": "assistant", "content": ""}),
        openai_chunk({"content": "%b"}),
        openai_closing("stop"),
    ),
}
