"""Folds the deltas of a whole answer into one `chat.completion`."""

from collections import defaultdict
from collections.abc import Iterable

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
from app.apis.chat.shapes import PROSE_FIELDS, names, usage_fields
from app.apis.extras import Extras, finish_word, grow

OfChoice = Prose | CallOpened | CallArguments | Citation | Logprobs | VendorFields | Finish


class Choice(Extras):
    def __init__(self) -> None:
        super().__init__()
        self.fields["logprobs"] = None
        self.message |= {"role": "assistant", "content": None}
        self.calls: list[tuple[CallOpened, list[str]]] = []

    def add(self, delta: OfChoice) -> None:
        match delta:
            case Text() | Reasoning() | Refusal():
                grow(self.message, {PROSE_FIELDS[type(delta)]: delta.text})
            case CallOpened():
                self.calls.append((delta, []))
            case CallArguments():
                self.calls[delta.number][1].append(delta.text)
            case Finish():
                self.fields = finish_word(delta) | self.fields | {"finish_reason": delta.reason}
            case _:
                self.keep(delta)

    def whole(self, index: int) -> Json:
        message = self.whole_message()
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
            case State() | End() | BlockStart() | NativeEvent() | BlockEnd() | CallLeftOpen():
                pass
            case _:
                choices[delta.choice].add(delta)
    return body | {"choices": [choices[index].whole(index) for index in sorted(choices)]}
