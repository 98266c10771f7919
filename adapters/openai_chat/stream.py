"""Reads a Chat Completions stream, with the quirks of every vendor, since a relay may front any of them."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from adapters.base import StreamReader
from adapters.billing import Bill
from adapters.deltas import (
    CallPiece,
    End,
    Finish,
    FinishReason,
    RawDelta,
    Reasoning,
    Refusal,
    Start,
    State,
    Text,
    Usage,
    VendorFields,
    VendorToolRun,
)
from adapters.errors import malformed
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.openai_chat.billing import chat_bill
from adapters.openai_chat.reasoning_details import ReasoningDetails
from adapters.openai_chat.shapes import (
    check_for_error,
    chunk_extras,
    read_annotations,
    read_logprobs,
    read_usage,
)
from adapters.replies.vendor_errors import failed_finish, vendor_error

FINISH_REASONS: dict[str, FinishReason] = {
    **dict.fromkeys(("stop", "eos", "eos_token", "end_turn", "stop_sequence", "complete", "normal"), "stop"),
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("tool_calls", "tool_call", "tool_use"), "tool_calls"),
    **dict.fromkeys(("content_filter", "sensitive", "safety", "recitation", "refusal"), "content_filter"),
    "function_call": "function_call",
}
FAILURES = ("insufficient_system_resource", "malformed_function_call")
BARE_CHOICE = {"index": 0, "logprobs": None, "finish_reason": None}  # As OpenAI sends it, less its delta.


class ChatReader(StreamReader):
    def __init__(self, reasoning_counted_apart: bool = False) -> None:
        self._reasoning_counted_apart = reasoning_counted_apart
        self._is_named = False
        self._has_deltas = False
        self._chunk_fields: Json = {}
        self._usage: Usage | None = None
        self._tier: object = None
        self._ran_tools = False
        self._details: dict[int, ReasoningDetails] = defaultdict(ReasoningDetails)

    def read(self, payload: Json, name: str) -> Sequence[RawDelta]:
        """Each field that we know is taken out; what is left at each level is the vendor's own."""
        choices = payload.pop("choices", None)
        usage = payload.pop("usage", None)
        if choices is None and usage is None and "x_groq" not in payload:
            check_for_error(payload, alone=name == "message")
            return ()
        deltas: list[RawDelta] = []
        if usage:  # It is billed also if this chunk ends in an error.
            self._note_usage(usage, self._reasoning_counted_apart)
        # The random padding changes with each chunk. All else tends to repeat, and is then passed over.
        payload.pop("obfuscation", None)
        if payload != self._chunk_fields:
            usage = self._read_chunk_fields(payload, deltas) or usage
        is_whole_answer = not self._has_deltas and choices and "message" in choices[0]
        for choice in choices or ():
            delta = choice.pop("delta", None)
            # Nearly every chunk is a piece of the first choice's text, and nothing else.
            is_bare = delta and choice == BARE_CHOICE and len(delta) == 1
            if is_bare and type(text := delta.get("content")) is str:
                self._has_deltas = True
                deltas.append(Text(text))
            else:
                self._read_choice(choice, delta, deltas)
        if usage and self._usage:
            deltas.append(self._usage)
        if is_whole_answer and not self._has_deltas and payload.get("object") != "chat.completion.chunk":
            deltas += [*self.flush(), End()]
        return deltas

    def read_text(self, text: bytes, name: str) -> Iterable[RawDelta]:
        return [*self.flush(), End()] if text == b"[DONE]" else super().read_text(text, name)

    def flush(self) -> Sequence[RawDelta]:
        return [delta for index, details in self._details.items() for delta in details.close(index)]

    def bill(self) -> Bill:
        bill = chat_bill(self._usage, self._tier)
        # OpenAI's search models have a fee for each call, and report none.
        bill.has_unpriced |= self._ran_tools or "-search-" in str(self._chunk_fields.get("model"))
        return bill

    def _note_usage(self, usage: Json, reasoning_counted_apart: bool = False) -> None:
        self._usage = next(read_usage(usage, reasoning_counted_apart), self._usage)

    def _read_chunk_fields(self, fields: Json, deltas: list[RawDelta]) -> Any:
        """Returns the usage that Groq keeps here."""
        check_for_error(fields)
        if not self._is_named:
            deltas.append(Start(fields.get("id"), fields.get("model"), fields.get("created")))
            self._is_named = bool(fields.get("id"))
        changed = {name: value for name, value in fields.items() if self._chunk_fields.get(name) != value}
        if own := chunk_extras(changed):
            deltas.append(VendorFields("chunk", own))
        self._chunk_fields = fields
        self._tier = fields.get("service_tier") or self._tier
        if usage := (fields.get("x_groq") or {}).get("usage"):
            self._note_usage(usage, self._reasoning_counted_apart)
        return usage

    def _read_choice(self, choice: Json, delta: Json | None, deltas: list[RawDelta]) -> None:
        index = choice.pop("index", None) or 0
        if type(index) is not int:
            raise malformed("a choice's index is not a number")
        word = choice.pop("finish_reason", None)
        if delta is not None:
            self._has_deltas = True
        elif not self._has_deltas:  # Beside deltas, `message` and `text` only say the same again.
            delta = _as_delta(choice)
        if logprobs := choice.pop("logprobs", None):
            deltas += read_logprobs(logprobs, index)
        if choice:
            if usage := choice.get("usage"):
                self._note_usage(usage)
                deltas += [self._usage] if self._usage else []
            deltas += _read_choice_fields(choice, index)
        if delta:
            content = delta.pop("content", None)
            calls = delta.pop("tool_calls", None)
            if delta:
                deltas += self._read_delta_fields(delta, index)
            if isinstance(content, str):
                deltas.append(Text(content, index))
            elif content is not None:
                deltas += _read_parts(content, index)
            if calls:
                deltas += self._read_calls(calls, index)
        if word and word != "null":
            if word.lower() in FAILURES:
                raise failed_finish(word)
            deltas.append(Finish(FINISH_REASONS.get(word.lower()), word, index))

    def _read_delta_fields(self, delta: Json, index: int) -> Iterator[RawDelta]:
        delta.pop("role", None)
        first, second = delta.pop("reasoning_content", None), delta.pop("reasoning", None)
        reasoning, refusal = first or second, delta.pop("refusal", None)
        if (pieces := delta.pop("reasoning_details", None)) is not None:
            yield from self._details[index].add(pieces, index)
            reasoning = reasoning or "".join(p.get("text") or p.get("summary") or "" for p in pieces)
        if annotations := delta.pop("annotations", None):
            yield from read_annotations(annotations, index)
        if own := without_nulls(delta):
            is_output = any(own.get(name) for name in ("audio", "images", "function_call"))
            yield VendorFields("delta", own, index, is_output)
            if own.get("executed_tools"):  # Groq's.
                self._ran_tools = True
                yield VendorToolRun(index)
        if reasoning:
            yield Reasoning(reasoning, index)
        if refusal:
            yield Refusal(refusal, index)

    def _read_calls(self, calls: Any, index: int) -> Iterator[RawDelta]:
        if index in self._details:
            yield from self._details[index].before_call(index)
        for call in calls:
            if signature := call.get("extra_content"):  # Gemini's, on its compatible endpoint.
                yield State({"extra_content": signature}, index)
            function = call.get("function") or {}
            yield CallPiece(
                call.get("index"), call.get("id"), function.get("name"), function.get("arguments"), index
            )


def _as_delta(choice: Json) -> Json:
    message: Json = choice.get("message") or {"content": choice.get("text")}
    for index, call in enumerate(message.get("tool_calls") or ()):
        call["index"] = index
    return message


def _read_choice_fields(choice: Json, index: int) -> Iterator[RawDelta]:
    if choice.get("error"):
        raise vendor_error({"error": choice["error"]})
    if own := {
        name: value
        for name, value in non_null_except(choice, "message", "text", "usage").items()
        if value != {}
    }:
        yield VendorFields("choice", own, index)


def _read_parts(parts: Any, index: int) -> Iterator[RawDelta]:
    for part in parts:
        match part:
            case {"type": "text", "text": text}:
                yield Text(text, index)
            case {"type": "thinking", "thinking": str(thought)}:
                yield Reasoning(thought, index)
            case {"type": "thinking", "thinking": thoughts}:
                yield Reasoning("".join(thought.get("text", "") for thought in thoughts), index)
            case _:
                yield VendorFields("delta", {"vendor_blocks": [dict(part)]}, index, is_output=True)
