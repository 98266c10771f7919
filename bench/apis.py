"""The client APIs: how to ask on each, and how to find the answer in its events."""

from collections.abc import Callable, Iterator, Sequence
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

    def request(self, model: str, history: Sequence[object], question: str) -> tuple[str, Event]:
        """Its path, below the API's prefix, and its body."""
        messages = [*history, {"role": "user", "content": question}]
        return self.path, {"model": model, "stream": True, self.history_field: messages, **self.fields}


class GeminiApi(Api):
    def request(self, model: str, history: Sequence[object], question: str) -> tuple[str, Event]:
        contents = [*history, {"role": "user", "parts": [{"text": question}]}]
        return self.path.format(model=model), {self.history_field: contents, **self.fields}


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


def _of_gemini(event: Event) -> Iterator[Piece]:
    for candidate in event.get("candidates", []):
        for part in candidate["content"]["parts"]:
            yield "text", part.get("text", "")
        if candidate.get("finishReason") == "STOP":
            yield "finish", "STOP"


CHAT = Api(
    "chat/completions", "messages", {"max_tokens": 1000, "stream_options": {"include_usage": True}}, _of_chat
)
RESPONSES = Api("responses", "input", {"max_output_tokens": 1000}, _of_responses)
MESSAGES = Api("messages", "messages", {"max_tokens": 1000}, _of_messages)
GEMINI = GeminiApi(
    "models/{model}:streamGenerateContent?alt=sse",
    "contents",
    {"generationConfig": {"maxOutputTokens": 1000}},
    _of_gemini,
)
