"""Turns deltas into the events of a message."""

import re
from typing import assert_never

from adapters.anthropic.foreign import wrapped_id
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
from adapters.history.packed_ids import unpack
from adapters.json_values import Json, without_nulls
from adapters.request import Request
from app.apis.extras import Leftovers
from app.apis.messages.blocks import Blocks
from app.apis.messages.shapes import claudes_stop_reason, stop_reason, usage_fields

TOOL_ID = re.compile(r"[A-Za-z0-9_-]+")
# With these, a later request names this answer to Claude, which knows it only by its own id.
NAME_THE_ANSWER = ("thread", "diagnostics")


class Events:
    def __init__(self, request_id: str, request: Request) -> None:
        self.ready: list[Json] = []
        self.blocks = Blocks(self.ready)
        self._seed = request_id
        self._names: Json = {"id": f"msg_{request_id}", "model": request.model}
        self._keeps_id = any(request.original.get(name) for name in NAME_THE_ANSWER)
        self._taken = {call.id for message in request.messages for call in message.calls}
        self._has_begun = self._has_refused = self._is_continued = False
        self._early: list[Json] = []  # Claude's events from before its `message_start`.
        self._announced: BlockStart | None = None  # Claude's block for the next call.
        self._call = -1  # The number of the last call that was opened.
        # Claude Code takes a `message_delta` for the end, so it is held back until the answer is whole.
        self._ending: Json = {"type": "message_delta", "delta": {"stop_reason": None, "stop_sequence": None}}
        self._usage: Json = {}
        self._stop: Json = {"type": "message_stop"}
        self._is_native = False
        self._rest = Leftovers()

    def add(self, delta: Delta) -> None:
        match delta:
            case Start():
                self._names |= without_nulls(
                    {"model": delta.model, "id": delta.id if self._keeps_id else None}
                )
            case NativeEvent():
                self._pass_on(delta)
            case Citation() | Logprobs() | VendorFields():
                self._rest.add(delta)
            case State():
                pass  # It is in the calls' ids already.
            case Usage():
                counts = usage_fields(delta)
                self._usage |= {"output_tokens": counts["output_tokens"]} if self._is_native else counts
            case Finish():
                self._begin({})
                self._finish(delta)
            case End():
                usage = {"output_tokens": 0} | self._usage
                self.ready += [self._ending | {"usage": usage}, self._stop]
            case CallLeftOpen():
                pass  # Its block closes when the next one opens.
            case _:
                self._begin({})
                self._add_content(delta)

    def _add_content(
        self, delta: Text | Reasoning | Refusal | CallOpened | CallArguments | BlockStart | BlockEnd
    ) -> None:
        blocks = self.blocks
        match delta:
            case Text() | Reasoning() | Refusal():
                self._has_refused |= isinstance(delta, Refusal)
                blocks.add_prose(delta)
            case CallArguments():
                # Claude's block for a call without arguments has closed before the normalizer says `{}`.
                if delta.number == self._call and blocks.kind == "tool_use":
                    blocks.fill(delta.text)
            case CallOpened():
                self._open_call(delta)
            case BlockStart():
                is_seam, self._is_continued = self._is_continued and blocks.kind == "text", False
                if delta.fields["content_block"]["type"] == "tool_use":
                    self._announced = delta
                elif is_seam and delta.is_text:
                    blocks.go_on(delta)
                else:
                    blocks.start(delta)
            case BlockEnd():
                blocks.end(delta)
            case _:
                assert_never(delta)

    def _begin(self, start: Json) -> None:
        if self._has_begun:
            return
        self._has_begun = True
        usual = {"type": "message", "role": "assistant", "stop_reason": None, "stop_sequence": None}
        message: Json = usual | (start.get("message") or {}) | self._names | {"content": []}
        message["usage"] = {"input_tokens": 0, "output_tokens": 0} | (message.get("usage") or {})
        self.ready += [start | {"type": "message_start", "message": message}, *self._early]

    def _pass_on(self, native: NativeEvent) -> None:
        event = native.event
        if native.block is not None:
            self.blocks.pass_on(native, native.block)
        elif event["type"] == "message_start":
            self._open_message(event)
        elif event["type"] == "message_delta":
            self._usage |= without_nulls(event.get("usage") or {})
            self._ending |= event | {"delta": self._ending["delta"] | without_nulls(event["delta"])}
        elif event["type"] == "message_stop":
            self._stop = event
        else:
            (self.ready if self._has_begun else self._early).append(event)

    def _open_message(self, start: Json) -> None:
        self._is_native, self._is_continued = True, self._has_begun
        if self._is_continued:  # The client has the counts of the attempt that broke.
            self._usage = without_nulls(start["message"].get("usage") or {})
        self._begin(start)

    def _open_call(self, call: CallOpened) -> None:
        announced, self._announced, self._call = self._announced, None, call.number
        own_id = unpack(call.id)[0]
        # Claude Code drops a call whose id it has seen, and many vendors say the same ids every time.
        is_usable = announced and TOOL_ID.fullmatch(own_id) and own_id not in self._taken
        tool_id = own_id if is_usable else wrapped_id(f"{self._seed[-16:]}{call.number}", call.id)
        use = {"type": "tool_use", "id": tool_id, "name": call.name, "input": {}}
        if announced:
            block = use | announced.fields["content_block"] | {"id": tool_id}
            self.blocks.start(BlockStart(announced.number, announced.fields | {"content_block": block}))
        else:
            self.blocks.open({"content_block": use})

    def _finish(self, finish: Finish) -> None:
        self.blocks.close({})
        if self._is_native and finish.word:
            # Having withdrawn a block, Claude has said itself which calls are not to be run.
            reason = finish.word if self.blocks.has_withdrawn else claudes_stop_reason(finish)
        else:
            reason = stop_reason(finish, self._has_refused)
            if rest := self._rest.fields(finish, reason):
                self._ending["vendor_fields"] = rest
        self._ending["delta"]["stop_reason"] = reason
