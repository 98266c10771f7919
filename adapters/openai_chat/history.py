"""Makes a history fit for a vendor that is stricter about it than OpenAI is."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.history.calls import IdRule, prepare
from adapters.history.turns import EMPTY, as_aside, is_blank
from adapters.json_values import non_null_except
from adapters.request import Message, Native, Part, TextPart, ToolCall
from adapters.translation.params import Params

Piece = TypeVar("Piece", bound=Message | Part | ToolCall)

ID_RULES = {
    "up_to_40": IdRule(r".{1,40}"),
    "nine_alphanumerics": IdRule(r"[A-Za-z0-9]{9}", prefix="", digits=9),
    "any": IdRule(r".+"),
}
INSTRUCTIONS = ("system", "developer")


def fitted(history: list[Message], endpoint: Endpoint, params: Params) -> Iterable[Message]:
    options = endpoint.options
    messages: Iterable[Message] = prepare(history, endpoint, ID_RULES[options.tool_ids])
    prefix = "messages."
    if rejected := [name.removeprefix(prefix) for name in options.drop_params if name.startswith(prefix)]:
        messages = (_without_fields(message, rejected, params.dropped) for message in messages)
    if not options.empty_content:
        messages = _without_blanks(messages)
    if not options.late_system_messages:
        messages = _with_asides(messages)
    return messages if options.user_after_tool else _with_answers_to_results(messages)


def _without_fields(message: Message, names: list[str], dropped: list[str]) -> Message:
    def strip(piece: Piece) -> Piece:
        if isinstance(piece, Native) or not piece.extra:
            return piece
        dropped.extend(
            n for name in names if name in piece.extra and (n := f"messages.{name}") not in dropped
        )
        return replace(piece, extra=non_null_except(piece.extra, *names))

    content = message.content if isinstance(message.content, str) else list(map(strip, message.content))
    return replace(strip(message), content=content, calls=tuple(map(strip, message.calls)))


def _without_blanks(messages: Iterable[Message]) -> Iterator[Message]:
    for message in messages:
        parts = [part for part in message.parts if not (isinstance(part, TextPart) and is_blank(part.text))]
        if parts:
            yield message if isinstance(message.content, str) else replace(message, content=parts)
        elif message.calls or "function_call" in message.extra:
            yield replace(message, content="")
        elif message.role not in ("assistant", *INSTRUCTIONS):
            yield replace(message, content=EMPTY)


def _with_asides(messages: Iterable[Message]) -> Iterator[Message]:
    has_begun = False
    for message in messages:
        has_begun |= message.role not in INSTRUCTIONS
        yield as_aside(message) if has_begun and message.role in INSTRUCTIONS else message


def _with_answers_to_results(messages: Iterable[Message]) -> Iterator[Message]:
    follows_result = False
    for message in messages:
        if follows_result and message.role not in ("tool", "assistant"):
            yield Message("assistant", EMPTY)
        follows_result = message.role == "tool"
        yield message
