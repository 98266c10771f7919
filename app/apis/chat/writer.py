"""Writes deltas as `chat.completion.chunk` frames."""

import time
from collections.abc import Iterable
from typing import assert_never

from adapters.deltas import (
    BlockEnd,
    BlockStart,
    CallArguments,
    CallLeftOpen,
    CallOpened,
    Citation,
    Delta,
    End,
    Finish,
    Logprobs,
    NativeEvent,
    Reasoning,
    Refusal,
    Start,
    State,
    Text,
    Usage,
    VendorFields,
)
from adapters.errors import GatewayError
from adapters.json_values import Json, encode, encode_lines
from app.apis.base import Writer
from app.apis.chat.completion import completion
from app.apis.chat.shapes import PROSE_FIELDS, indexed, names, usage_fields
from app.apis.extras import annotation, finish_word, gather, logprobs_fields
from app.apis.frames import joined

# The SDK keeps only the last chunk's value of these, so every chunk has them.
IN_EVERY_CHUNK = ("system_fingerprint", "service_tier")
# Objects that OpenAI itself streams in pieces.
STREAMED_OBJECTS = ("audio", "function_call")
# Nearly every frame is prose of the first choice. This is what stands before and after its text.
BEFORE_PROSE = {
    kind: b'"choices":[{"index":0,"delta":{"%b":' % name.encode() for kind, name in PROSE_FIELDS.items()
}
AFTER_PROSE = b'},"finish_reason":null}]}\n\n'


class ChatWriter(Writer):
    def __init__(self, own_id: str, model: str, include_usage: bool) -> None:
        self._head: Json = {
            "id": own_id,
            "object": "chat.completion.chunk",
            "created": int(time.time()),
            "model": model,
        }
        self._include_usage = include_usage
        self._prefix = b""  # The head, encoded once.
        self._choices = 0  # How many have had their role.
        # A vendor's own fields ride on the next chunk of their choice, by choice and place.
        self._riders: dict[tuple[int, str], Json] = {}
        # Lists and objects go once, at the end: in pieces, the SDKs' accumulators lose them or crash.
        self._gathered: dict[int, Json] = {}
        self._frames: list[bytes] = []

    def write(self, deltas: Iterable[Delta]) -> bytes:
        kind: type = Text
        run: list[str] = []  # Pieces of prose of one kind, which are written together.
        for delta in deltas:
            if (type(delta) is Text or type(delta) is Reasoning) and not (delta.choice or self._riders):
                if type(delta) is not kind:
                    self._write_run(kind, run)
                    kind = type(delta)
                run.append(delta.text)
            else:
                self._write_run(kind, run)
                self._write(delta)
        self._write_run(kind, run)
        frames, self._frames = self._frames, []
        return joined(frames)

    def heartbeat(self) -> bytes:
        if self._choices:
            self._chunk(0, {})
        else:
            self._open_choices(1)
        return self.write(())

    def fail(self, error: GatewayError) -> bytes:
        for choice in range(self._choices):
            self._let_go(choice)
        self._frames.append(b"data: %b\n\n" % encode({"error": error.for_last_frame().fields()}))
        return self.write(())

    def whole(self, deltas: Iterable[Delta]) -> bytes:
        return encode(completion(self._head, deltas))

    def _write_run(self, kind: type, run: list[str]) -> None:
        """Writes a frame for each piece, and empties the run."""
        if run:
            if not self._choices:
                self._open_choices(1)
            before = self._prefix + BEFORE_PROSE[kind]
            self._frames += (before, encode_lines(run)[:-1].replace(b"\n", AFTER_PROSE + before), AFTER_PROSE)
            run.clear()

    def _write(self, delta: Delta) -> None:
        match delta:  # Each case takes time to rule out, so those of every answer come first.
            case Start():
                if not self._choices:
                    self._head |= names(delta)
            case Finish():
                self._finish(delta)
            case Usage():
                if self._include_usage:
                    self._frame({"choices": [], "usage": usage_fields(delta)})
            case End():
                self._frames.append(b"data: [DONE]\n\n")
            case Text() | Reasoning() | Refusal():
                self._chunk(delta.choice, {PROSE_FIELDS[type(delta)]: delta.text})
            case CallArguments():
                call: Json = {"index": delta.number, "function": {"arguments": delta.text}}
                self._chunk(delta.choice, {"tool_calls": [call]})
            case CallOpened():
                function = {"name": delta.name, "arguments": ""}
                call = {"index": delta.number, "id": delta.id, "type": "function", "function": function}
                self._chunk(delta.choice, {"tool_calls": [call]})
            case VendorFields():
                self._write_vendor_fields(delta)
            case Logprobs():
                self._ride(delta.choice, "choice", {"logprobs": logprobs_fields(delta)})
            case Citation():
                gather(self._gathered.setdefault(delta.choice, {}), {"annotations": [annotation(delta)]})
            case State() | BlockStart() | NativeEvent() | BlockEnd():
                pass  # State is in the calls' ids already, and no reader has a native form for this API.
            case CallLeftOpen():
                pass
            case _:
                assert_never(delta)

    def _finish(self, finish: Finish) -> None:
        if finish.choice in self._gathered:
            self._let_go(finish.choice)
        if word := finish_word(finish):
            place = (finish.choice, "choice")
            self._riders[place] = word | self._riders.get(place, {})
        self._chunk(finish.choice, {}, finish.reason)

    def _write_vendor_fields(self, extra: VendorFields) -> None:
        fields = dict(extra.fields)
        if extra.place == "chunk":
            if steady := {name: fields.pop(name) for name in IN_EVERY_CHUNK if name in fields}:
                self._head |= steady
                self._encode_head()
        elif extra.place == "delta":
            held = [n for n, v in fields.items() if isinstance(v, list | dict) and n not in STREAMED_OBJECTS]
            if held:
                gather(self._gathered.setdefault(extra.choice, {}), {name: fields.pop(name) for name in held})
        if fields:
            self._ride(extra.choice, extra.place, fields)
            if extra.is_output:
                self._chunk(extra.choice, {})

    def _ride(self, choice: int, place: str, fields: Json) -> None:
        if not self._riders.get((choice, place), {}).keys().isdisjoint(fields):
            self._chunk(choice, {})
        self._riders.setdefault((choice, place), {}).update(fields)

    def _let_go(self, choice: int) -> None:
        gathered = {name: indexed(value) for name, value in self._gathered.pop(choice, {}).items()}
        if gathered or self._riders:
            self._chunk(choice, gathered)

    def _chunk(self, index: int, delta: Json, finish_reason: str | None = None) -> None:
        if index >= self._choices:
            self._open_choices(index + 1)
        choice = {"index": index, "delta": delta, "finish_reason": finish_reason}
        if not self._riders:
            return self._frame({"choices": [choice]})
        choice["delta"] = self._riders.pop((index, "delta"), {}) | delta
        choice = self._riders.pop((index, "choice"), {}) | choice
        return self._frame(self._riders.pop((0, "chunk"), {}) | {"choices": [choice]})

    def _open_choices(self, count: int) -> None:
        """The SDK finds a choice by its place in a list, so they open in order."""
        self._encode_head()
        for index in range(self._choices, count):
            choice = {"index": index, "delta": {"role": "assistant"}, "finish_reason": None}
            self._frame(self._riders.pop((0, "chunk"), {}) | {"choices": [choice]})
        self._choices = count

    def _encode_head(self) -> None:
        self._prefix = b"data: %b," % encode(self._head)[:-1]

    def _frame(self, fields: Json) -> None:
        self._frames.append(b"%b%b\n\n" % (self._prefix, encode(fields)[1:]))
