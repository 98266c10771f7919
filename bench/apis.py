"""The client APIs: how to ask on each, and how to find the answer in its events."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

Event = dict[str, Any]
Piece = tuple[Literal["text", "arguments", "finish"], str]


@dataclass(frozen=True, eq=False)
class Api:
    path: str
    history_field: str
    fields: Event
    pieces: Callable[[Event], Iterator[Piece]]


def _of_chat(event: Event) -> Iterator[Piece]:
    for choice in event.get("choices", []):
        yield "text", choice["delta"].get("content") or ""
        for call in choice["delta"].get("tool_calls") or []:
            yield "arguments", call["function"].get("arguments", "")
        if choice.get("finish_reason") in ("stop", "tool_calls"):
            yield "finish", choice["finish_reason"]


def _of_responses(event: Event) -> Iterator[Piece]:
    match event:
        case {"type": "response.output_text.delta", "delta": text}:
            yield "text", text
        case {"type": "response.completed"}:
            yield "finish", "completed"


def _of_messages(event: Event) -> Iterator[Piece]:
    match event:
        case {"type": "content_block_delta", "delta": {"text": text}}:
            yield "text", text
        case {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}:
            yield "finish", "end_turn"


CHAT = Api(
    "chat/completions", "messages", {"max_tokens": 1000, "stream_options": {"include_usage": True}}, _of_chat
)
RESPONSES = Api("responses", "input", {"max_output_tokens": 1000}, _of_responses)
MESSAGES = Api("messages", "messages", {"max_tokens": 1000}, _of_messages)
