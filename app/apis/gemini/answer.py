"""Turns deltas into the responses of a stream. The last one has the calls, the finish and the usage."""

from collections.abc import Iterator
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
from adapters.gemini.stream import block_reason
from adapters.json_values import Json, without_nulls
from app.apis.gemini.candidate import Candidate, Wishes, entry
from app.apis.gemini.shapes import usage_fields


class Answer:
    def __init__(self, request_id: str, model: str, wishes: Wishes) -> None:
        self.names: Json = {"modelVersion": model, "responseId": request_id}  # Every response has these.
        self.shows_thoughts = wishes.shows_thoughts
        self._wishes = wishes
        self._candidates: dict[int, Candidate] = {}
        self._entries: list[Json] = []  # Those that the candidates have ready.
        self._last_entries: list[Json] = []
        self._fields: Json = {}  # Google's own, for the next response.
        self._usage: Json = {}
        self._is_blocked = False

    @property
    def takes_plain_text(self) -> bool:
        """Whether the first candidate's next text makes a response that holds nothing else."""
        return self._candidate(0).takes_plain_text

    def with_parts(self, parts: list[Json]) -> Json:
        return {"candidates": [entry(0, parts)], **self.names}

    def responses_for(self, delta: Delta) -> Iterator[Json]:
        self._add(delta)
        for each in self._entries:
            yield self._response([each])
        self._entries.clear()
        if isinstance(delta, End):
            yield self._response(self._last_entries) | ({"usageMetadata": self._usage} if self._usage else {})

    def _add(self, delta: Delta) -> None:
        match delta:
            case Text() | Reasoning() | Refusal():
                if self.shows_thoughts or not isinstance(delta, Reasoning):
                    self._candidate(delta.choice).add_prose(delta)
            case CallArguments():
                self._candidate(delta.choice).add_arguments(delta.number, delta.text)
            case CallOpened():
                self._candidate(delta.choice).open_call(delta)
            case Start():
                self.names |= without_nulls({"modelVersion": delta.model, "responseId": delta.id})
            case NativeEvent():
                self._pass_on(delta.event)
            case Citation() | Logprobs() | VendorFields():
                self._candidate(delta.choice).add_extra(delta)
            case Finish():
                self._finish(delta)
            case Usage():
                self._usage = self._usage or usage_fields(delta)
            case State() | End() | BlockStart() | BlockEnd() | CallLeftOpen():
                pass  # State is in the ids, calls wait for the finish, and Gemini has no blocks.
            case _:
                assert_never(delta)

    def _finish(self, finish: Finish) -> None:
        if self._is_blocked and finish.choice not in self._candidates:
            return  # Google has no candidate for a prompt that it blocks.
        candidate = self._candidate(finish.choice)
        if not (self._is_blocked or candidate.is_googles(finish)):
            self._usage = {}  # If Google gave any, another vendor has continued the answer since.
        self._last_entries.append(candidate.last_entry(finish))

    def _pass_on(self, event: Json) -> None:
        """`adapters/gemini/native.py` describes these events."""
        fields = event["fields"]
        if event["type"] == "response":
            self._add_fields(dict(fields))
            return
        candidate = self._candidate(event["index"])
        if event["type"] == "candidate":
            candidate.add_fields(fields)
        elif event["type"] == "part":
            candidate.add_part(fields)
        else:
            candidate.announce_part(fields)

    def _add_fields(self, fields: Json) -> None:
        self.shows_thoughts = True  # Google has had the request, and sends only what it asks for.
        self._usage = fields.pop("usageMetadata", self._usage)
        if "createTime" in fields:
            self.names["createTime"] = fields.pop("createTime")
        self._is_blocked |= bool(block_reason(fields))
        self._fields |= fields

    def _candidate(self, index: int) -> Candidate:
        if index not in self._candidates:
            self._candidates[index] = Candidate(index, self._wishes, self._entries)
        return self._candidates[index]

    def _response(self, entries: list[Json]) -> Json:
        fields, self._fields = self._fields, {}
        return ({"candidates": entries} if entries else {}) | fields | self.names
