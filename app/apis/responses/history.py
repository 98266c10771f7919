"""Reads `input`: a flat list of items, of which each run by the model makes one message."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from adapters.errors import RequestError
from adapters.history.packed_ids import MARK, unpack
from adapters.json_values import Json, as_text
from adapters.openai_responses.vocabulary import (
    BUILT_IN_CALLS,
    CALLS,
    RESULTS,
    call_id_field,
    is_built_in_call,
    is_built_in_result,
    kind_of,
)
from adapters.request import Message, Native, Part, TextPart, ToolCall
from app.apis.reading import checked, checked_each, simplest
from app.apis.responses.built_in import call_arguments, result_text
from app.apis.responses.compaction import TRIGGER
from app.apis.responses.parts import read_agent_message, read_content
from app.apis.responses.toolbox import Toolbox, wrapped_input

DECLARE_TOOLS = ("additional_tools", "tool_search_output")
# Work that a vendor did itself. The text after it has the outcome, so another vendor can do without it.
HOSTED_WORK = (
    *("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call"),
    *("mcp_list_tools", "mcp_call", "tool_search_call"),
)


class Said(Struct):
    role: Literal["system", "developer", "user", "assistant"]
    content: str | list[Json] | None = None


class Call(Struct):
    call_id: str
    name: str
    namespace: str | None = None
    arguments: str | Json | None = None
    input: str = ""


class Result(Struct):
    call_id: str | None = None  # Codex hands a sub-agent its task in an output without one.
    name: str | None = None
    output: str | list[Json] | None = None


class Passage(Struct):
    text: str = ""


class Thought(Struct):
    summary: list[Passage] | None = None
    content: list[Passage] | None = None
    encrypted_content: str | None = None


class History:
    def __init__(self, toolbox: Toolbox) -> None:
        self.messages: list[Message] = []
        self.params: Json = {}  # For the items that a vendor of another API has to drop or refuse.
        self._toolbox = toolbox
        self._turn = Turn()

    def read(self, items: Iterable[tuple[int, Json]]) -> None:
        """Each item comes with its place in the client's `input`, which is negative for a stored one."""
        for at, item in items:
            self._read(item, f"input[{at}]" if at >= 0 else "previous_response_id")
        self._end_turn()

    def _read(self, item: Json, param: str) -> None:
        kind = kind_of(item)
        if kind == "item_reference":
            _check_reference(item.get("id"), param)
        elif kind == "message" and item.get("role") != "assistant":
            said = checked(item, Said, param)
            self._add(Message(said.role, read_content(said.content, f"{param}.content")))
        elif kind in RESULTS:
            result = checked(item, Result, param)
            output = read_content(result.output, f"{param}.output")
            self._add(Message("tool", output, call_id=result.call_id or "", call_name=result.name or ""))
        elif is_built_in_result(item):
            call_id = checked(item.get(field := call_id_field(item)), str, f"{param}.{field}")
            self._add(Message("tool", self._built_in_result(item, param), call_id=call_id))
        elif kind == "agent_message":
            self._add(Message("user", read_agent_message(item, param)))
        else:
            self._read_for_turn(checked(item.get("type") or kind, str, f"{param}.type"), item, param)

    def _built_in_result(self, item: Json, param: str) -> str:
        if item["type"] != "tool_search_output":
            return result_text(item, param)
        names = self._declare_tools(item, param)
        return f"These tools can now be called: {', '.join(names)}." if names else "No tools were found."

    def _declare_tools(self, item: Json, param: str) -> list[str]:
        return self._toolbox.add(checked(item.get("tools"), list[Json], f"{param}.tools"), f"{param}.tools")

    def _read_for_turn(self, kind: str, item: Json, param: str) -> None:
        if kind == "message":
            content = read_content(checked(item, Said, param).content, f"{param}.content")
            self._turn.parts += [TextPart(content)] if isinstance(content, str) else content
        elif kind == "reasoning":
            self._turn.add_thought(checked(item, Thought, param))
        elif kind in CALLS:
            call = checked(item, Call, param)
            arguments = wrapped_input(call.input) if kind == "custom_tool_call" else call.arguments or ""
            text = arguments if isinstance(arguments, str) else as_text(arguments)
            self._turn.add_call(call.call_id, self._toolbox.flat_name(call.name, call.namespace), text)
        elif is_built_in_call(item):
            tool, call_id = BUILT_IN_CALLS[kind], checked(item.get("call_id"), str, f"{param}.call_id")
            self._turn.add_call(call_id, self._toolbox.built_in_name(tool), call_arguments(tool, item, param))
        elif kind in DECLARE_TOOLS:
            self._declare_tools(item, param)
        elif kind in HOSTED_WORK:
            self.params[f"input.{kind}"] = True
        elif kind != TRIGGER:
            self.params.setdefault("input", Native(item))

    def _add(self, message: Message) -> None:
        self._end_turn()
        self.messages.append(message)

    def _end_turn(self) -> None:
        turn, self._turn = self._turn, Turn()
        if turn.parts or turn.calls:  # Vendors refuse a message of reasoning alone.
            self.messages.append(turn.message())


class Turn:
    """What the model did, up to the next message or result from the client."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self.calls: list[ToolCall] = []
        self._thoughts: list[str] = []
        self._sealed: list[str] = []

    def add_thought(self, thought: Thought) -> None:
        self._thoughts += [passage.text for passage in thought.content or thought.summary or ()]
        self._sealed += [sealed] if MARK in (sealed := thought.encrypted_content or "") else []

    def add_call(self, call_id: str, name: str, arguments: str) -> None:
        self.calls.append(ToolCall(call_id, name, arguments, sealed=tuple(self._sealed)))
        self._sealed = []

    def message(self) -> Message:
        calls = self.calls
        # State may be both in the ids and in reasoning items, and must be sent only once. The ids are used,
        # unless one of them has lost it.
        if any(call.sealed and MARK not in call.id for call in calls):
            calls = [replace(call, id=unpack(call.id, "")[0]) for call in calls]
        else:
            calls = [replace(call, sealed=()) for call in calls]
        reasoning = "".join(self._thoughts) or None
        content = simplest(_with_texts_joined(self.parts))
        return Message("assistant", content, tuple(calls), reasoning=reasoning)


def items_in(given: Any) -> list[Json]:
    """The items of an `input`, which may be a bare text."""
    if isinstance(given, str):
        return [{"role": "user", "content": given}]
    return checked_each(checked(given, list[Any], "input"), list[Json], "input")


def is_reference(item: Json) -> bool:
    return kind_of(item) == "item_reference"


def is_to_reasoning(item_id: str) -> bool:
    return item_id.startswith("rs_")


def untagged(item: Json) -> Json:
    """pydantic-ai replays reasoning as a message in tags. Left so, it would be read twice, and imitated."""
    match item:
        case {"role": "assistant", "content": str(text)} if text.startswith("<think>\n"):
            thought, end, rest = text.removeprefix("<think>\n").partition("\n</think>")
            if end and not rest:
                return {"type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]}
    return item


def _with_texts_joined(parts: list[Part]) -> list[Part]:
    joined: list[Part] = []
    for is_plain, run in groupby(parts, lambda part: isinstance(part, TextPart) and not part.extra):
        if not is_plain:
            joined += run
        elif text := "\n\n".join(part.text for part in run if isinstance(part, TextPart) and part.text):
            joined.append(TextPart(text))
    return joined


def _check_reference(item_id: Any, param: str) -> None:
    """Refuses a reference to a stored item.

    One to reasoning is ignored, since a history can do without that.
    """
    if not is_to_reasoning(checked(item_id, str, f"{param}.id")):
        raise RequestError(
            f"`{param}` refers to a stored item, and the gateway stores none unless its operator sets"
            " `conversations.keep`. Set `store: false`, so that the client sends whole items (in the AI SDK,"
            " `providerOptions: { openai: { store: false } }`), or use Chat Completions (there,"
            " `openai.chat(model)`).",
            param,
            "unsupported_parameter",
        )
