"""Writes deltas as the events of a response."""

import time
from collections.abc import Iterable, Sequence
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
from adapters.json_values import Json, encode, non_null_except
from adapters.openai_responses.vocabulary import ENCRYPTED_REASONING
from app.apis.base import Writer
from app.apis.extras import Leftovers, take_images
from app.apis.responses.events import Events
from app.apis.responses.handling import Handling
from app.apis.responses.output import Output
from app.apis.responses.shapes import (
    INCOMPLETE_REASONS,
    MAX_ECHOED_BYTES,
    echo,
    usage_fields,
    with_bytes,
    without_long_echoes,
)
from app.apis.responses.toolbox import Origin
from app.stages.base import Stage
from app.stages.call_order import OneCallAtATime


class ResponsesWriter(Writer):
    def __init__(self, request_id: str, body: Json, origins: dict[str, Origin], handling: Handling) -> None:
        self._fields: Json = {
            "id": f"resp_{request_id}{handling.secret}",
            "object": "response",
            "created_at": int(time.time()),
            "model": body["model"],
            "status": "in_progress",
            "error": None,
            "incomplete_details": None,
            "usage": None,
            **echo(body),
            "previous_response_id": handling.previous_id,
        }
        if handling.is_resumable:  # `[resume]` stores the events, and it stores no part of a prompt.
            self._fields |= {"instructions": None, "prompt": None, "text": None, "tools": []}
            self._fields["background"] = handling.is_background
        self._store = handling.store
        if self._store:
            self._fields["store"] = True
        self._events = Events()
        keeps_sealed = ENCRYPTED_REASONING in body.get("include", ())
        self._output = Output(self._events, request_id, origins, keeps_sealed, bool(self._store))
        self._rest = Leftovers()

    def take_over(self, created_at: int, events_sent: int) -> None:
        """To end a response that another writer began."""
        self._fields["created_at"], self._events.count = created_at, events_sent

    async def before_end(self, deltas: Sequence[Delta]) -> Sequence[Delta]:
        """The response is stored before its last event, since the client may go on from it at once."""
        if not self._store:
            return deltas
        self._events.frames = [self.write(delta for delta in deltas if not isinstance(delta, End))]
        self._fields["store"] = await self._store(self._response())
        return [End()]

    def stages(self) -> list[Stage[Delta]]:
        return [OneCallAtATime(may_close_a_cut_call=True)]

    def write(self, deltas: Iterable[Delta]) -> bytes:
        output = self._output
        for delta in deltas:
            part = output.part
            if part and type(delta) is part.prose and not (delta.choice or output.logprobs):  # type: ignore[union-attr]
                part.add(delta.text)  # type: ignore[union-attr]
            elif not getattr(delta, "choice", 0):
                self._write(delta)
        return self._events.take()

    def heartbeat(self) -> bytes:
        """It holds the output so far, since a client may take it for the new state of the response."""
        if self._events.count:
            self._announce("response.in_progress")
        self._begin()
        return self._events.take()

    def fail(self, error: GatewayError) -> bytes:
        self._begin()
        fields = error.fields() | {"code": error.code or error.kind}
        # The SDK's types have the flat fields; OpenAI sends the nested ones, and other clients read those.
        self._events.send("error", non_null_except(fields, "type") | {"param": error.param, "error": fields})
        if error.code == "response_cancelled":
            self._fields["status"] = "cancelled"
        else:
            self._fields |= {"status": "failed", "error": {"code": fields["code"], "message": error.message}}
        if self._store:
            self._fields["store"] = False
        self._announce("response.failed")
        return self._events.take()

    def whole(self, deltas: Iterable[Delta]) -> bytes:
        self.write(deltas)
        return encode(self._response())

    def _write(self, delta: Delta) -> None:
        output = self._output
        match delta:
            case CallArguments():
                output.add_arguments(delta.text)
            case Text() | Reasoning() | Refusal():
                output.add_prose(delta)
            case CallOpened():
                output.open_call(delta)
            case CallLeftOpen():
                output.close_item("completed" if delta.is_whole else "incomplete")
            case Start():
                output.issuer, output.answer_id = delta.issuer, delta.id or ""
                self._begin(delta.model)
            case State():
                output.add_state(delta.block)
            case BlockStart():
                output.start_block(delta)
            case BlockEnd():
                output.end_block(delta)
            case NativeEvent():
                if delta.block is None:
                    self._fields = delta.event["response"] | self._fields
                else:
                    output.pass_on(delta)
            case Citation():
                output.cite(delta)
            case Logprobs():
                output.logprobs += map(with_bytes, delta.content or ())
                if delta.refusal:
                    self._rest.add(Logprobs(refusal=delta.refusal))
            case VendorFields():
                self._write_vendor_fields(delta)
            case Finish():
                self._finish(delta)
            case Usage():
                self._fields["usage"] = usage_fields(delta)
            case End():
                self._announce(f"response.{self._fields['status']}")
            case _:
                assert_never(delta)

    def _write_vendor_fields(self, extra: VendorFields) -> None:
        images, extra = take_images(extra)
        for image in images:
            self._output.add_image(image)
        fields = dict(extra.fields)
        if extra.place == "chunk" and "service_tier" in fields:
            self._fields["service_tier"] = fields.pop("service_tier")
        self._rest.add(VendorFields(extra.place, fields))

    def _finish(self, finish: Finish) -> None:
        reason = INCOMPLETE_REASONS.get(finish.reason or "")
        status = "incomplete" if reason else "completed"
        self._output.close(status)
        self._fields |= {"status": status, "incomplete_details": reason and {"reason": reason}}
        if not reason:
            self._fields["completed_at"] = int(time.time())
        for citation in self._output.unplaced:
            self._rest.add(citation)
        if rest := self._rest.fields(finish, reason or status):
            self._fields["vendor_fields"] = rest

    def _begin(self, model: str | None = None) -> None:
        if not self._events.count:
            self._fields["model"] = model or self._fields["model"]
            self._announce("response.created")
            if len(self._events.frames[-1]) > MAX_ECHOED_BYTES:  # Measured here, where that is free.
                self._events.take_back()
                self._fields = without_long_echoes(self._fields)
                self._announce("response.created")
            self._announce("response.in_progress")

    def _announce(self, kind: str) -> None:
        self._events.send(kind, {"response": self._response()})

    def _response(self) -> Json:
        return self._fields | {"output": self._output.so_far()}
