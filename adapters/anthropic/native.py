"""Reads a Messages stream for a client of the same API, which is to get all of it."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from adapters.base import StreamReader
from adapters.billing import Bill
from adapters.deltas import BlockEnd, BlockStart, Citation, NativeEvent, RawDelta, State, VendorFields
from adapters.errors import malformed
from adapters.json_values import Json, as_text, non_null_except

EVENT_TYPE = re.compile(r"[\w.-]{1,100}", re.ASCII)  # It is passed on as the name of a frame.
PROSE = {"text_delta": "text", "thinking_delta": "thinking"}
TRANSLATED = (Citation, State, VendorFields)  # The native events say the same.
OF_THE_ENDING = ("stop_reason", "stop_sequence", "stop_details")


class NativeReader(StreamReader):
    """The translating reader gives the prose, the calls, the usage and the finish. This adds all else."""

    event_names = ("message", "content_block")

    def __init__(self, translating: StreamReader) -> None:
        self._translating = translating
        self._numbers: dict[Any, int] = {}  # By the vendor's index, which it may use again.
        self._kinds: list[str] = []

    def read(self, payload: Json, name: str) -> Iterable[RawDelta]:
        kind = payload.get("type", name)
        if kind == "content_block_delta":
            return self._continue_block(payload, name)
        if kind == "message" and "content" in payload:  # The whole answer in place of a stream.
            return self._read_each(_message_events(payload))
        if kind == "message_start" and payload["message"].get("content"):
            return self._read_each(_opening_events(payload))
        typed = self._typed(payload, name)
        match kind:
            case "content_block_start":
                return [self._open_block(payload), *typed]
            case "content_block_stop" if payload["index"] in self._numbers:
                return [*typed, BlockEnd(self._numbers[payload["index"]], _beside_place(payload))]
            case "ping" | "content_block_stop":
                return typed
            case "message_start" | "message_delta":
                _check_objects(payload, "message", "delta", "usage")
        is_event = isinstance(kind, str) and kind != "message" and EVENT_TYPE.fullmatch(kind)
        return [NativeEvent({"type": kind} | payload), *typed] if is_event else typed

    def bill(self) -> Bill | None:
        return self._translating.bill()

    def _read_each(self, events: Iterator[Json]) -> list[RawDelta]:
        return [delta for event in events for delta in self.read(event, "message")]

    def _typed(self, payload: Json, name: str) -> list[RawDelta]:
        deltas = self._translating.read(payload, name)
        return [delta for delta in deltas if not isinstance(delta, TRANSLATED)]

    def _open_block(self, event: Json) -> BlockStart:
        """Any prose that the block opens with follows in a delta."""
        block = event["content_block"]
        if not isinstance(kind := block["type"], str):
            raise malformed("a block's type is not a string")
        number = self._numbers[event["index"]] = len(self._kinds)
        self._kinds.append(kind)
        emptied = block | {kind: ""} if kind in PROSE.values() else block
        return BlockStart(number, _beside_place(event) | {"content_block": emptied}, is_text=kind == "text")

    def _continue_block(self, event: Json, name: str) -> Iterable[RawDelta]:
        delta = event["delta"]
        kind = delta["type"]
        if kind in PROSE and len(delta) == 2 and len(event) == 3 and delta.get(PROSE[kind]):
            return self._translating.read(event, name)  # Most events hold prose and nothing else.
        typed = self._typed(event, name)
        if (number := self._numbers.get(event["index"])) is None:
            return typed
        is_call = kind == "input_json_delta" and self._kinds[number] == "tool_use"
        if field := "partial_json" if is_call else PROSE.get(kind):
            if not (non_null_except(delta, "type", field) or _beside_place(event).keys() - {"delta"}):
                return typed
            event = event | {"delta": delta | {field: ""}}
        # With its thinking withheld, Claude shows that it is at work by counts of tokens.
        passed = NativeEvent({"type": "content_block_delta"} | event, number, kind == "thinking_delta")
        return [*typed, passed]


def _beside_place(event: Json) -> Json:
    return {name: value for name, value in event.items() if name not in ("type", "index")}


def _check_objects(event: Json, *names: str) -> None:
    if not all(isinstance(event.get(name) or {}, dict) for name in names):
        raise malformed(f"a field of `{event.get('type')}` is not an object")


def _message_events(message: Json) -> Iterator[Json]:
    ending = {name: message[name] for name in OF_THE_ENDING if name in message}
    yield {"type": "message_start", "message": message | dict.fromkeys(ending)}
    yield {"type": "message_delta", "delta": ending, "usage": message.get("usage") or {}}
    yield {"type": "message_stop"}


def _opening_events(start: Json) -> Iterator[Json]:
    """A `message_start` may hold blocks, but clients read them only from their own events."""
    yield start | {"message": start["message"] | {"content": []}}
    for index, block in enumerate(start["message"]["content"]):
        deltas = []
        if isinstance(block.get("input"), dict):
            deltas = [{"type": "input_json_delta", "partial_json": as_text(block["input"])}]
            block = block | {"input": {}}
        elif block["type"] == "thinking":
            deltas = [{"type": "signature_delta", "signature": block.get("signature") or ""}]
        yield {"type": "content_block_start", "index": index, "content_block": block}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
