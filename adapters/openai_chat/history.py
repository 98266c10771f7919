"""Makes a history fit for a vendor that is stricter about it than OpenAI is."""

import re
from collections.abc import Iterable, Iterator
from itertools import groupby, takewhile
from typing import TypeVar

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.catalog.options import Options
from adapters.history.calls import IdRule
from adapters.history.conversation import prepare_history
from adapters.history.media import with_text_results
from adapters.history.pairs import error_in_words, joined
from adapters.history.turns import EMPTY, as_aside, is_blank, says_something
from adapters.json_values import non_null_except
from adapters.request import Message, Native, Part, Request, TextPart, ToolCall
from adapters.translation.params import Params

Piece = TypeVar("Piece", bound=Message | Part | ToolCall)

# Kimi imitates the ids in its history, and writes its calls as text once they are not of its own form.
# Moonshot refuses an id that repeats, so that one gets another number.
KIMIS = re.compile(r"functions\.[\w.-]+:\d+")
ID_RULES = {
    "up_to_40": IdRule(r".{1,40}"),
    "nine_alphanumerics": IdRule(r"[A-Za-z0-9]{9}", prefix="", digits=9),
    "any": IdRule(r".+", numbered=KIMIS),
}
UP_TO_40_OR_KIMIS = IdRule(f".{{1,40}}|{KIMIS.pattern}", numbered=KIMIS)
INSTRUCTIONS = ("system", "developer")


def fitted_history(
    request: Request, model: str, endpoint: Endpoint, params: Params, is_native: bool
) -> Iterable[Message]:
    options = endpoint.options
    is_prefill = _is_marked_as_prefill(request)
    may_be_kimi = options.tool_ids == "up_to_40" and endpoint.is_open_model
    ids = UP_TO_40_OR_KIMIS if may_be_kimi else ID_RULES[options.tool_ids]
    history = prepare_history(request, model, endpoint, ids, options.assistant_last or is_prefill)
    messages: Iterable[Message] = history
    if [m for m in history if m.role == "tool" and (m.extra or type(m.content) is not str)]:
        messages = with_text_results(map(error_in_words, history))
    prefix = "messages."
    if rejected := [
        name.removeprefix(prefix) for name in rejected_fields(request, options) if name.startswith(prefix)
    ]:
        messages = (_without_fields(message, rejected, params.dropped) for message in messages)
    if not options.empty_content:
        messages = _without_blanks(messages)
    # Agents on the other APIs put instructions anywhere. Only a vendor with OpenAI's roles surely takes that.
    if not options.late_system_messages or not (is_native or options.developer_role):
        messages = _with_one_system_message(list(messages))
    if not options.user_after_tool:
        messages = _with_answers_to_results(messages)
    if options.repeated_roles:
        return messages
    if not is_prefill:
        return _alternating(messages)
    *earlier, begun = messages  # The model is to write on from this one alone.
    return [*_alternating(earlier), begun]


def rejected_fields(request: Request, options: Options) -> list[str]:
    if request.conventions.marks_cache_blindly and not options.cache_marks:
        return [*options.drop_params, "messages.cache_control", "tools.cache_control"]
    return options.drop_params


def _is_marked_as_prefill(request: Request) -> bool:
    if not request.messages or (last := request.messages[-1]).role != "assistant" or not says_something(last):
        return False
    given = {**request.params, **request.vendor_params, **last.extra}
    return any(given.get(mark) for mark in ("prefix", "partial", "continue_final_message"))


def _without_fields(message: Message, names: list[str], dropped: list[str]) -> Message:
    def strip(piece: Piece) -> Piece:
        if isinstance(piece, Native) or not piece.extra:
            return piece
        dropped.extend(
            n for name in names if name in piece.extra and (n := f"messages.{name}") not in dropped
        )
        return replace(piece, extra=non_null_except(piece.extra, *names))

    if isinstance(message.content, str) and not (message.extra or message.calls):
        return message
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


def _with_one_system_message(messages: list[Message]) -> list[Message]:
    opening = list(takewhile(lambda message: message.role in INSTRUCTIONS, messages))
    rest = [as_aside(m) if m.role in INSTRUCTIONS else m for m in messages[len(opening) :]]
    return [replace(joined(opening), role="system"), *rest] if opening else rest


def _alternating(messages: Iterable[Message]) -> Iterator[Message]:
    """Chat templates raise an error unless the user speaks first, and then each side in turn."""
    has_begun = False
    for role, group in groupby(messages, lambda message: message.role):
        run = list(group)
        if role not in INSTRUCTIONS and not has_begun:
            has_begun = True
            yield from [Message("user", EMPTY)] if role != "user" else []
        yield from [joined(run)] if role in ("user", "assistant") else run
    if not has_begun:
        yield Message("user", EMPTY)


def _with_answers_to_results(messages: Iterable[Message]) -> Iterator[Message]:
    follows_result = False
    for message in messages:
        if follows_result and message.role not in ("tool", "assistant"):
            yield Message("assistant", EMPTY)
        follows_result = message.role == "tool"
        yield message
