"""Reads `system` and `messages`. A user's turn holds the results of calls, each a message of its own here."""

from typing import Any

from msgspec import Struct

from adapters.anthropic.foreign import SIGNATURE, unwrapped_id
from adapters.history.pairs import as_one_text
from adapters.json_values import Json, as_text
from adapters.request import Message, Native, Part, TextPart, ToolCall
from app.apis.messages.parts import kind_of, read_part, read_parts
from app.apis.reading import cache_mark, checked, checked_each, simplest

# Claude Code opens `system` with it. It differs between conversations, so they could share no cache.
BILLING_LINE = "x-anthropic-billing-header:"
TOOL_CHANGES = ("tool_addition", "tool_removal")


class Turn(Struct):
    role: str
    content: str | list[Json] = ""
    output_config: Json | None = None
    clear_at: str | None = None


class Use(Struct):
    id: str
    name: str
    input: Any = None


class Result(Struct):
    tool_use_id: str
    content: str | list[Json] | None = None
    is_error: bool | None = None


class History:
    def __init__(self, system: str | list[Json], messages: list[Any]) -> None:
        self.messages: list[Message] = []
        self.params: Json = {}  # For what a vendor of another API has to drop or refuse.
        self.tool_changes: list[Json] = []
        self.effort: Any = None  # If a system entry has set one.
        self._read_system(system)
        turns = checked_each(messages, list[Turn], "messages")
        last_by_user = max((at for at, turn in enumerate(turns) if turn.role == "user"), default=0)
        for at, turn in enumerate(turns):
            blocks = (
                [{"type": "text", "text": turn.content}] if isinstance(turn.content, str) else turn.content
            )
            param = f"messages[{at}].content"
            if turn.role == "user":
                self._read_user(blocks, param)
            elif turn.role == "assistant":
                self._read_assistant(blocks, param)
            elif turn.role == "system":
                self.effort = (turn.output_config or {}).get("effort") or self.effort
                self._read_entry(blocks, param, turn.clear_at == "next_user_message" and at < last_by_user)
            else:
                self.params["messages"] = Native({"type": f"role {turn.role}"})

    def _read_system(self, system: str | list[Json]) -> None:
        parts = [TextPart(system)] if isinstance(system, str) else read_parts(system, "system")
        if parts and isinstance(first := parts[0], TextPart) and first.text.startswith(BILLING_LINE):
            first.text = first.text.partition("\n")[2]
        if parts := [part for part in parts if not isinstance(part, TextPart) or part.text]:
            self.messages.append(Message("system", simplest(parts)))

    def _read_entry(self, blocks: list[Json], param: str, is_cleared: bool) -> None:
        self.tool_changes += [block for block in blocks if kind_of(block, param) in TOOL_CHANGES]
        parts = read_parts([block for block in blocks if block["type"] not in TOOL_CHANGES], param)
        if parts and not is_cleared:
            self.messages.append(Message("system", simplest(parts)))

    def _read_user(self, blocks: list[Json], param: str) -> None:
        parts: list[Part] = []
        for at, block in enumerate(blocks):
            if block.get("type") == "tool_result":
                self.messages.append(_result(block, f"{param}[{at}]"))
            else:
                parts += read_part(block, f"{param}[{at}]")
        if parts or not blocks:
            self.messages.append(Message("user", simplest(parts)))

    def _read_assistant(self, blocks: list[Json], param: str) -> None:
        parts: list[Part] = []
        calls, thoughts = [], []
        for at, block in enumerate(blocks):
            match kind := kind_of(block, f"{param}[{at}]"):
                case "text" | "compaction":
                    parts += read_part(block, f"{param}[{at}]")
                case "tool_use":
                    use = checked(block, Use, f"{param}[{at}]")
                    arguments = as_text({} if use.input is None else use.input)
                    calls.append(ToolCall(unwrapped_id(use.id), use.name, arguments, extra=cache_mark(block)))
                case "thinking" | "redacted_thinking":
                    if block.get("signature") == SIGNATURE:  # Claude's own is for Claude alone.
                        thoughts.append(str(block.get("thinking") or ""))
                case _:  # The work of a server tool. The text after it has the outcome.
                    self.params[f"messages.{kind}"] = True
        # Claude cuts its text into blocks at each citation, also in the middle of a sentence.
        content = (
            as_one_text(parts, "") if any(block.get("citations") for block in blocks) else simplest(parts)
        )
        self.messages.append(Message("assistant", content, tuple(calls), reasoning="".join(thoughts) or None))


def _result(block: Json, param: str) -> Message:
    result = checked(block, Result, param)
    given = result.content or ""
    content = given if isinstance(given, str) else simplest(read_parts(given, f"{param}.content"))
    extra = cache_mark(block) | ({"is_error": True} if result.is_error else {})
    return Message("tool", content, call_id=unwrapped_id(result.tool_use_id), extra=extra)
