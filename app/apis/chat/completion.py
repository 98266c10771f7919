"""Folds the deltas of a whole answer into one `chat.completion`."""

from collections import defaultdict
from collections.abc import Iterable
from typing import assert_never

from adapters.deltas import (
    BlockEnd,
    BlockStart,
    CallArguments,
    CallOpened,
    Citation,
    Delta,
    End,
    Finish,
    Logprobs,
    NativeEvent,
    Prose,
    Reasoning,
    Refusal,
    Start,
    State,
    Text,
    Usage,
    VendorFields,
)
from adapters.json_values import Json
from app.apis.chat.shapes import (
    PROSE_FIELDS,
    annotation,
    finish_word,
    gather,
    logprobs_fields,
    names,
    usage_fields,
)

NO_AUDIO = {"id": "", "data": "", "transcript": "", "expires_at": 0}

OfChoice = Prose | CallOpened | CallArguments | Citation | Logprobs | VendorFields | Finish


class Pieces(list[str]):
    """A string that is still growing."""


class Choice:
    def __init__(self) -> None:
        self.fields: Json = {"logprobs": None}
        self.message: Json = {"role": "assistant", "content": None}
        self.calls: list[tuple[CallOpened, Pieces]] = []

    def add(self, delta: OfChoice) -> None:
        match delta:
            case Text() | Reasoning() | Refusal():
                _grow(self.message, {PROSE_FIELDS[type(delta)]: delta.text})
            case CallOpened():
                self.calls.append((delta, Pieces()))
            case CallArguments():
                self.calls[delta.number][1].append(delta.text)
            case Citation():
                gather(self.message, {"annotations": [annotation(delta)]})
            case Logprobs():
                self.fields["logprobs"] = self.fields["logprobs"] or {}
                gather(self.fields["logprobs"], logprobs_fields(delta))
            case VendorFields():
                if delta.place == "delta":
                    _grow(self.message, delta.fields)
                else:
                    gather(self.fields, delta.fields)
            case Finish():
                self.fields = finish_word(delta) | self.fields | {"finish_reason": delta.reason}
            case _:
                assert_never(delta)

    def whole(self, index: int) -> Json:
        message = _joined(self.message)
        if self.calls:
            message["tool_calls"] = [
                {
                    "id": call.id,
                    "type": "function",
                    "function": {"name": call.name, "arguments": "".join(pieces)},
                }
                for call, pieces in self.calls
            ]
        elif message["content"] is None and not message.keys() & {"refusal", "audio", "function_call"}:
            message["content"] = ""
        if isinstance(message.get("audio"), dict):
            message["audio"] = NO_AUDIO | message["audio"]
        return {**self.fields, "index": index, "message": message}


def completion(head: Json, deltas: Iterable[Delta]) -> Json:
    body = head | {"object": "chat.completion"}
    choices: dict[int, Choice] = defaultdict(Choice)
    for delta in deltas:
        if type(delta) is Text:  # Nearly all are, and each `case` below takes time.
            choices[delta.choice].add(delta)
            continue
        match delta:
            case Start():
                body |= names(delta)
            case Usage():
                body["usage"] = usage_fields(delta)
            case VendorFields(place="chunk"):
                body |= delta.fields
            case State() | End() | BlockStart() | NativeEvent() | BlockEnd():
                pass
            case _:
                choices[delta.choice].add(delta)
    return body | {"choices": [choices[index].whole(index) for index in sorted(choices)]}


def _grow(into: Json, fields: Json) -> None:
    """As a client would with these fields in a stream: strings run on."""
    for name, value in fields.items():
        if isinstance(value, str) and name not in ("id", "type", "channel"):
            if not isinstance(into.get(name), Pieces):
                into[name] = Pieces()
            into[name].append(value)
        elif isinstance(value, dict) and isinstance(into.setdefault(name, {}), dict):
            _grow(into[name], value)
        else:
            gather(into, {name: value})


def _joined(fields: Json) -> Json:
    return {
        name: "".join(value)
        if isinstance(value, Pieces)
        else _joined(value)
        if isinstance(value, dict)
        else value
        for name, value in fields.items()
    }
