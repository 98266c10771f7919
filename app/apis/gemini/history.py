"""Reads `contents`. A client may keep an answer as one content for each frame, and drop its calls' ids."""

from collections import defaultdict, deque
from itertools import groupby
from typing import Any

from msgspec import Struct

from adapters.gemini.contents import SIGNATURE
from adapters.gemini.foreign import id_in
from adapters.gemini.native import MEDIA
from adapters.gemini.spelling import camel, listed
from adapters.json_values import Json, as_text
from adapters.request import Message, Native, Part, TextPart, ToolCall
from app.apis.gemini.parts import read_media
from app.apis.reading import checked, checked_each, simplest

USERS_ROLES = ("", "user", "function", "tool")  # Older clients send results under the last two.
ONLY_MARKS = ("thought", SIGNATURE)


class Content(Struct, gc=False):
    role: str | None = None
    parts: list[Json] | Json | None = None


class Call(Struct):
    name: str
    args: Json | None = None
    id: str | None = None


class Result(Struct):
    name: str | None = None
    response: Any = None
    id: str | None = None
    parts: list[Json] | Json | None = None


Placed = tuple[Json, str]  # A part in camelCase, and its place in the request.


class OpenCalls:
    """The calls of the model's last turn. A result answers the one with its id, or else with its name."""

    def __init__(self) -> None:
        self._by_id: dict[str | None, deque[ToolCall]] = defaultdict(deque)
        self._by_name: dict[str | None, deque[ToolCall]] = defaultdict(deque)
        self._answered: set[int] = set()

    def add(self, call: ToolCall, given_id: str | None) -> None:
        self._by_name[call.name].append(call)
        if given_id:
            self._by_id[given_id].append(call)

    def ids_for(self, results: list[Result]) -> list[str]:
        named = [self._take(self._by_id[result.id]) for result in results]
        return [
            call_id or self._take(self._by_name[result.name]) or result.id or ""
            for call_id, result in zip(named, results, strict=True)
        ]

    def _take(self, calls: deque[ToolCall]) -> str | None:
        while calls:
            if id(call := calls.popleft()) not in self._answered:
                self._answered.add(id(call))
                return call.id
        return None


class History:
    def __init__(self, system: Any, contents: list[Any]) -> None:
        self.messages: list[Message] = []
        self.params: Json = {}  # For what a vendor of another API has to drop or refuse.
        self._open = OpenCalls()
        if system:
            given = Content(parts={"text": system}) if isinstance(system, str) else system
            parts = _placed(checked(given, Content, "systemInstruction"), "systemInstruction")
            if said := self._said(parts):
                self.messages.append(Message("system", simplest(said)))
        turns = enumerate(checked_each(contents, list[Content], "contents"))
        for is_by_model, run in groupby(turns, lambda turn: turn[1].role == "model"):
            if is_by_model:
                self._read_model([part for at, turn in run for part in _placed(turn, f"contents[{at}]")])
            else:
                for at, turn in run:
                    self._read_user(turn, f"contents[{at}]")

    def _read_user(self, turn: Content, param: str) -> None:
        if (turn.role or "") not in USERS_ROLES:
            self.params["contents"] = Native({"type": f"role {turn.role}"})
        parts = _placed(turn, param)
        if given := [(part, place) for part, place in parts if "functionResponse" in part]:
            results = [
                checked(part["functionResponse"], Result, f"{at}.functionResponse") for part, at in given
            ]
            for result, call_id, (_, place) in zip(results, self._open.ids_for(results), given, strict=True):
                self.messages.append(_result(result, call_id, f"{place}.functionResponse"))
            parts = [(part, place) for part, place in parts if "functionResponse" not in part]
        if (said := self._said(parts)) or not given:
            self.messages.append(Message("user", simplest(said)))

    def _said(self, parts: list[Placed]) -> list[Part]:
        said: list[Part] = []
        for part, place in parts:
            if "text" in part:
                said += [TextPart(text)] if (text := _text(part, place)) else []
                self._drop_all_but(part, "text")
            elif part.keys() - ONLY_MARKS:
                said.append(read_media(part, place))
                self._drop_all_but(part, *MEDIA)
        return said

    def _read_model(self, parts: list[Placed]) -> None:
        """Its texts are the pieces of one stream, so nothing goes between them."""
        texts: list[str] = []
        thoughts: list[str] = []
        calls: list[ToolCall] = []
        self._open = OpenCalls()
        for part, place in parts:
            if "functionCall" in part:
                call = checked(part["functionCall"], Call, f"{place}.functionCall")
                call_id = id_in(part.get(SIGNATURE)) or call.id or f"call_{len(self.messages)}_{len(calls)}"
                calls.append(ToolCall(call_id, call.name, as_text(call.args or {})))
                self._open.add(calls[-1], call.id)
            elif "text" in part:
                (thoughts if part.get("thought") else texts).append(_text(part, place))
            self._drop_all_but(part, "text", "functionCall")  # Such as the work of Google's own tools.
        reasoning = "".join(thoughts) or None
        self.messages.append(Message("assistant", "".join(texts), tuple(calls), reasoning=reasoning))

    def _drop_all_but(self, part: Json, *read: str) -> None:
        for name in part:
            if name not in read and name not in ONLY_MARKS:
                self.params[f"contents.{name}"] = True


def _placed(content: Content, param: str) -> list[Placed]:
    return [(camel(part), f"{param}.parts[{at}]") for at, part in enumerate(listed(content.parts))]


def _text(part: Json, place: str) -> str:
    text = part["text"]
    return text if type(text) is str else checked(text, str, f"{place}.text")


def _result(result: Result, call_id: str, param: str) -> Message:
    extra = {}
    match result.response:
        case {"output": str(text), **rest} | {"result": str(text), **rest} if not rest:
            pass
        case {"error": str(text), **rest} if not rest:
            extra = {"is_error": True}
        case other:
            text = "" if other is None else as_text(other)
    media = [read_media(part, place) for part, place in _placed(Content(parts=result.parts), param)]
    content: str | list[Part] = [TextPart(text), *media] if media else text
    return Message("tool", content, call_id=call_id, call_name=result.name or "", extra=extra)
