"""Reads a ConverseStream. The answer is finished at `messageStop`; its usage follows in `metadata`.

InvokeModel's stream has the same frames, each a `chunk` with one of Claude's own events in it.
"""

from base64 import b64decode
from collections.abc import Iterable, Iterator, Sequence

from adapters.anthropic.stream import AnthropicReader
from adapters.base import StreamReader
from adapters.bedrock.billing import converse_bill, read_usage
from adapters.bedrock.blocks import Block
from adapters.bedrock.tools import ANSWER_TOOL
from adapters.bedrock.whole import as_events
from adapters.billing import Bill
from adapters.deltas import (
    CallPiece,
    End,
    Finish,
    FinishReason,
    RawDelta,
    Reasoning,
    Text,
    VendorFields,
    VendorToolRun,
)
from adapters.errors import malformed
from adapters.json_values import Json, load, non_null_except, without_nulls
from adapters.replies.vendor_errors import failed_finish, vendor_error
from adapters.request import Api

FINISH_REASONS: dict[str, FinishReason] = {
    "end_turn": "stop",
    "stop_sequence": "stop",
    "tool_use": "tool_calls",
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "guardrail_intervened": "content_filter",
    "content_filtered": "content_filter",
}
FAILURES = ("malformed_model_output", "malformed_tool_use")
PADDING = "p"


class BedrockReader(StreamReader):
    event_names = ("message", "contentBlock", "metadata", "chunk")

    def __init__(self, claude: StreamReader | None = None) -> None:
        self._claude = claude or AnthropicReader()
        self._blocks: dict[int, Block] = {}
        self._calls: set[int] = set()
        self._answer_block: int | None = None  # The call of `ANSWER_TOOL`.
        self._text_block: int | None = None  # The last one that had text.
        self._text_start = self._text_length = 0
        self._is_stopped = False
        self._metadata: Json = {}
        self._ran_tools = False

    def for_client(self, api: Api) -> StreamReader:
        return BedrockReader(self._claude.for_client(api)) if api == "messages" else self

    def read(self, payload: Json, name: str) -> Iterable[RawDelta]:
        match name:
            case "contentBlockDelta":
                index, delta = payload["contentBlockIndex"], payload["delta"]
                if "text" in delta:
                    return self._text(index, delta["text"])
                return self._continue_block(index, delta)
            case "contentBlockStart":
                return self._open_block(payload["contentBlockIndex"], payload["start"])
            case "contentBlockStop":
                return self._close_block(payload["contentBlockIndex"])
            case "messageStop":
                return list(self._stop(payload))
            case "metadata":
                return list(self._read_metadata(payload))
            case "chunk":
                return self._claude.read(load(b64decode(payload["bytes"])), "message")
            case "message" if payload.get("type") == "message":
                return self._claude.read(payload, name)
            case "message" if "output" in payload:  # The whole answer in place of a stream.
                return [delta for kind, event in as_events(payload) for delta in self.read(event, kind)]
            case _ if name == "message" or name.endswith("Exception"):
                raise vendor_error(payload if name == "message" else payload | {"type": name})
        return ()

    def bill(self) -> Bill | None:
        return converse_bill(self._metadata, self._ran_tools) if self._metadata else self._claude.bill()

    def _text(self, index: int, text: str) -> Sequence[RawDelta]:
        if index != self._text_block:
            self._text_block, self._text_start = index, self._text_length
        self._text_length += len(text)
        return (Text(text),)

    def _open_block(self, index: int, start: Json) -> Sequence[RawDelta]:
        use = start.get("toolUse")
        if use and use.get("type") != "server_tool_use":
            if use["name"] != ANSWER_TOOL:
                self._calls.add(index)
                return (CallPiece(index, use.get("toolUseId"), use["name"], name_is_whole=True),)
            if self._answer_block is None:
                self._answer_block = index
                return ()
        self._blocks[index] = Block(start)
        is_vendors_tool = "toolResult" in start or (use and use.get("type") == "server_tool_use")
        self._ran_tools |= bool(is_vendors_tool)
        return (VendorToolRun(),) if is_vendors_tool else ()

    def _continue_block(self, index: int, delta: Json) -> Sequence[RawDelta]:
        if index in self._calls and "toolUse" in delta:
            return (CallPiece(index, arguments=delta["toolUse"]["input"]),)
        if index == self._answer_block and "toolUse" in delta:
            return self._text(index, delta["toolUse"]["input"])
        if not (block := self._blocks.get(index)):
            block = self._blocks[index] = Block({})
        match delta:
            case {"reasoningContent": reasoning}:
                for name, piece in without_nulls(reasoning).items():
                    block.pieces[name].append(piece)
                return (Reasoning(reasoning.get("text") or ""),)
            case {"citation": citation}:
                block.citations.append(citation)
            case {"toolUse": use}:
                if "toolUse" not in block.start:
                    raise malformed("a tool call has arguments but no beginning")
                block.pieces["input"].append(use["input"])
                return (VendorToolRun(),) if block.start["toolUse"]["name"] != ANSWER_TOOL else ()
            case {"toolResult": results}:
                block.results += results
                return (VendorToolRun(),)
            case {"image": image}:
                if image.get("error"):
                    raise vendor_error(image)
                block.pieces["image"].append(image["source"]["bytes"])
        return ()

    def _close_block(self, index: int) -> list[RawDelta]:
        if index == self._answer_block and (
            index != self._text_block or self._text_start == self._text_length
        ):
            return [Text("{}")]  # A tool's empty input is sent as no text at all.
        # Claude cites in the block of the text, and Nova in one of its own after it.
        block = self._blocks.pop(index, None)
        return list(block.close(self._text_start, self._text_length)) if block else []

    def _stop(self, fields: Json) -> Iterator[RawDelta]:
        word = fields["stopReason"]
        if word in FAILURES:
            raise failed_finish(word)
        for index in list(self._blocks):
            yield from self._close_block(index)
        if own := non_null_except(fields, "stopReason", PADDING):
            yield VendorFields("choice", own)
        self._is_stopped = True
        is_answer = word == "tool_use" and self._answer_block is not None and not self._calls
        yield Finish("stop" if is_answer else FINISH_REASONS.get(word), word)

    def _read_metadata(self, fields: Json) -> Iterator[RawDelta]:
        self._metadata |= fields
        if own := non_null_except(fields, "usage", PADDING):
            yield VendorFields("chunk", own)
        if usage := fields.get("usage"):
            yield read_usage(usage)
        if self._is_stopped:
            yield End()
