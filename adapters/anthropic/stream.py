"""Reads a Messages stream. The answer is finished at `message_stop`, and not before."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from adapters.anthropic.billing import Meter
from adapters.anthropic.messages import THINKING_BLOCKS
from adapters.anthropic.native import NativeReader
from adapters.base import StreamReader
from adapters.billing import Bill
from adapters.deltas import (
    CallPiece,
    Citation,
    End,
    Finish,
    FinishReason,
    RawDelta,
    Reasoning,
    Start,
    State,
    Text,
    VendorFields,
    VendorToolRun,
    vendor_citation,
)
from adapters.json_values import Json, load, non_null_except, without_nulls
from adapters.replies.vendor_errors import failed_finish, vendor_error
from adapters.request import Api

FINISH_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "pause_turn": "length",
    "compaction": "length",
    "refusal": "content_filter",
    "schema_enforcement_failed": "length",
    "server_timeout": "length",
}
# A client of the Messages API gets these as its stop reason. Any other client gets an error.
FAILURES = ("schema_enforcement_failed", "server_timeout")
# The model's own work. Any other block, such as a server tool's or a compaction, is work that a retry would
# repeat.
BY_MODEL = ("text", "tool_use", *THINKING_BLOCKS)
MESSAGE_FIELDS = ("id", "type", "role", "model", "content", "usage", "stop_reason")


class Block:
    """A content block that has begun, and the pieces of its fields that we have to keep."""

    def __init__(self, fields: Json, text_start: int) -> None:
        self.fields = fields
        self.kind = fields["type"]
        self.text_start = text_start
        self.pieces: dict[str, list[str]] = defaultdict(list)
        self.citations: list[Json] = list(fields.get("citations") or ())
        self.has_arguments = False

    def whole(self) -> Json:
        fields = self.fields | {
            name: (self.fields.get(name) or "") + "".join(pieces) for name, pieces in self.pieces.items()
        }
        if arguments := fields.pop("partial_json", None):
            with suppress(ValueError):  # The token limit can cut a server tool's input too.
                fields["input"] = load(arguments)
        return fields


class AnthropicReader(StreamReader):
    event_names = ("message", "content_block")

    def __init__(self, failures: tuple[str, ...] = FAILURES) -> None:
        self._failures = failures
        self._blocks: dict[Any, Block] = {}
        self._text_length = 0
        self._meter = Meter()
        self._stop_reason: Any = None

    def for_client(self, api: Api) -> StreamReader:
        return NativeReader(AnthropicReader(failures=())) if api == "messages" else self

    def read(self, payload: Json, name: str) -> Sequence[RawDelta]:
        match payload.get("type", name):
            case "content_block_delta":
                if (delta := payload["delta"])["type"] != "text_delta":
                    return self._continue_block(payload["index"], delta)
                self._text_length += len(text := delta["text"])
                return (Text(text),)
            case "content_block_start":
                return self._open_block(payload["index"], payload["content_block"])
            case "content_block_stop":
                return list(self._close_block(payload["index"]))
            case "message_start":
                return list(self._open_message(payload["message"]))
            case "message_delta":
                return list(self._update(payload["delta"], payload.get("usage")))
            case "message_stop":
                return list(self._close_message())
            case "message" if "content" in payload:  # The whole answer in place of a stream.
                return [*self._open_message(payload), *self._close_message()]
            case kind if kind == "error" or payload.get("error"):
                raise vendor_error(payload)
        return ()

    def bill(self) -> Bill:
        return self._meter.bill()

    def _open_message(self, message: Json) -> Iterator[RawDelta]:
        yield Start(message.get("id"), message.get("model"))
        for index, block in enumerate(message.get("content") or ()):
            yield from self._open_block(index, block)
            yield from self._close_block(index)
        yield from self._update(message, message.get("usage"))

    def _update(self, fields: Json, usage: Any) -> Iterator[RawDelta]:
        self._stop_reason = fields.get("stop_reason") or self._stop_reason
        if usage:
            self._meter.counts |= without_nulls(usage)
        if fields.get("stop_reason") == "refusal":
            self._meter.note_refusal(fields.get("stop_details"))
        if self._stop_reason and self._stop_reason in self._failures:
            raise failed_finish(self._stop_reason)
        if own := non_null_except(fields, *MESSAGE_FIELDS):
            yield VendorFields("choice", own)
        if usage:
            yield self._meter.usage()

    def _close_message(self) -> Iterator[RawDelta]:
        for index in list(self._blocks):
            yield from self._close_block(index)
        if self._stop_reason:
            yield Finish(FINISH_REASONS.get(self._stop_reason), self._stop_reason)
        yield End()

    def _open_block(self, index: Any, fields: Json) -> Sequence[RawDelta]:
        block = self._blocks[index] = Block(fields, self._text_length)
        match block.kind:
            case "text":
                self._text_length += len(text := fields.get("text") or "")
                return (Text(text),)
            case "thinking":
                return (Reasoning(fields.get("thinking") or ""),)
            case "tool_use":
                return (CallPiece(index, fields.get("id"), fields["name"], name_is_whole=True),)
        self._meter.note_block(fields)
        return () if block.kind in BY_MODEL else (VendorToolRun(),)

    def _continue_block(self, index: Any, delta: Json) -> Sequence[RawDelta]:
        """With anything but text."""
        kind = delta["type"]
        if kind == "thinking_delta" and index not in self._blocks:
            self._open_block(index, {"type": "thinking"})
        block = self._blocks[index]
        if kind == "citations_delta":
            block.citations.append(delta["citation"])
        elif kind == "input_json_delta" and block.kind == "tool_use":
            block.has_arguments |= bool(delta["partial_json"])
            return (CallPiece(index, arguments=delta["partial_json"]),)
        else:
            for name, piece in delta.items():
                if name != "type" and isinstance(piece, str):
                    block.pieces[name].append(piece)
        if kind == "thinking_delta":
            return (Reasoning(delta["thinking"]),)
        return () if block.kind in BY_MODEL else (VendorToolRun(),)

    def _close_block(self, index: Any) -> Iterator[RawDelta]:
        if not (block := self._blocks.pop(index, None)):
            return
        if block.kind == "text":
            yield from self._citations(block)
        elif block.kind == "tool_use":
            if block.fields.get("input") and not block.has_arguments:
                yield CallPiece(index, arguments=block.fields["input"])
        elif block.kind == "thinking":
            yield State({"type": "thinking", "thinking": "", "signature": ""} | block.whole())
        else:
            # The work of Anthropic's own tools goes back too: thinking that follows it is signed with it.
            yield State(whole := block.whole())
            if block.kind != "redacted_thinking":
                yield VendorFields("delta", {"vendor_blocks": [whole]})

    def _citations(self, block: Block) -> Iterator[RawDelta]:
        start, end = block.text_start, self._text_length
        for citation in block.citations:
            if url := citation.get("url"):
                yield Citation(url, citation.get("title") or "", start, end)
            yield vendor_citation(citation, start, end)
