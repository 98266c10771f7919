"""Reads the lines of `/api/chat`. The answer is finished at `"done": true`, and not before."""

from collections.abc import Iterator, Sequence
from itertools import count

from adapters.base import StreamReader
from adapters.deltas import (
    CallPiece,
    End,
    Finish,
    FinishReason,
    RawDelta,
    Reasoning,
    Start,
    Text,
    Usage,
    VendorFields,
)
from adapters.json_values import Json, non_null_except
from adapters.openai_chat.shapes import check_for_error, read_logprobs
from adapters.replies.vendor_errors import failed_finish

FINISH_REASONS: dict[str, FinishReason] = {"stop": "stop", "length": "length"}
NOTHING_GENERATED = ("load", "unload")
LINE_FIELDS = ("model", "created_at", "message", "logprobs", "done", "done_reason")
COUNTS = ("prompt_eval_count", "eval_count")


class OllamaReader(StreamReader):
    def __init__(self) -> None:
        self._is_named = False
        self._call_numbers = count()  # Older servers give every call the index 0.

    def read(self, payload: Json, name: str) -> Sequence[RawDelta]:
        message = payload.get("message")
        if type(message) is not dict or "error" in payload:
            check_for_error(payload, alone=True)
        deltas: list[RawDelta] = []
        if not self._is_named:
            self._is_named = True
            deltas.append(Start(model=payload.get("model")))
        if logprobs := payload.get("logprobs"):
            deltas += read_logprobs({"content": logprobs}, 0)
        if message:
            message.pop("role", None)
            if thinking := message.pop("thinking", None):
                deltas.append(Reasoning(thinking))
            if text := message.pop("content", None):
                deltas.append(Text(text))
            if message:
                deltas += self._read_rest(message)
        if payload.get("done"):
            deltas += _read_end(payload)
        return deltas

    def _read_rest(self, message: Json) -> Iterator[RawDelta]:
        for call in message.get("tool_calls") or ():
            number, name = next(self._call_numbers), call["function"]["name"]
            yield CallPiece(
                number, call.get("id"), name, call["function"].get("arguments"), name_is_whole=True
            )
        if own := non_null_except(message, "tool_calls"):
            yield VendorFields("delta", own, is_output=bool(own.get("images")))


def _read_end(line: Json) -> Iterator[RawDelta]:
    word = line.get("done_reason") or "stop"
    if word in NOTHING_GENERATED:
        raise failed_finish(word, "nothing was generated")
    yield Finish(FINISH_REASONS.get(word), word)
    if any(name in line for name in COUNTS):  # A count of 0 is left out.
        prompt, completion = (int(line.get(name) or 0) for name in COUNTS)
        yield Usage(prompt, completion, extra=non_null_except(line, *LINE_FIELDS, *COUNTS))
    yield End()
