"""Gives each call one result, straight after it. Agents interrupt tools, trim histories and slip in notes."""

from msgspec.structs import replace

from adapters.request import Message, Part, TextPart

NO_RESULT = "(This call has no result.)"
CLOSING_TAG = "</tool_result>"
FAILED = "Error: "


def paired(messages: list[Message]) -> list[Message]:
    """Call ids must be unique, as `fit_calls` makes them."""
    ordered: list[Message] = []
    waiting: dict[str, int] = {}  # By a call's id, the place that is kept for its result.
    run: list[Message] = []  # Assistant messages in a row, from one with calls on.
    for message in messages:
        if message.role == "assistant" and (run or message.calls):
            run.append(message)
            continue
        if run:
            _add_calls(run, ordered, waiting)
            run = []
        if message.role != "tool":
            ordered.append(message)
            if waiting and message.role == "assistant":  # The model has gone on: a result now is news to it.
                waiting.clear()
        elif (place := waiting.pop(message.call_id, None)) is not None:
            ordered[place] = message
        else:
            ordered.append(result_in_words(message))
    if run:
        _add_calls(run, ordered, waiting)
    return ordered


def _add_calls(run: list[Message], ordered: list[Message], waiting: dict[str, int]) -> None:
    ordered.append(message := joined(run))
    for call in message.calls:
        waiting[call.id] = len(ordered)
        ordered.append(Message("tool", NO_RESULT, (), call.id, call.name))


def joined(messages: list[Message]) -> Message:
    """Messages of one role as one."""
    if len(messages) == 1:
        return messages[0]
    parts = [part for message in messages if message.content for part in message.parts]
    return replace(
        messages[0],
        content=as_one_text(parts, "\n\n"),
        calls=tuple(call for message in messages for call in message.calls),
        reasoning="".join(message.reasoning or "" for message in messages) or None,
        extra={name: value for message in messages for name, value in message.extra.items()},
    )


def as_one_text(parts: list[Part], separator: str = "\n") -> str | list[Part]:
    """A string where that loses nothing. Every vendor takes a string, and not every one a list."""
    texts = [part.text for part in parts if isinstance(part, TextPart) and not part.extra]
    return separator.join(texts) if len(texts) == len(parts) else parts


def result_in_words(result: Message) -> Message:
    """For a result that answers no call, as when the call was trimmed from the history."""
    parts = [TextPart(opening_tag(result.call_name)), *error_in_words(result).parts, TextPart(CLOSING_TAG)]
    extra = {key: value for key, value in result.extra.items() if key == "cache_control"}
    return Message("user", as_one_text(parts), extra=extra)


def opening_tag(name: str | None) -> str:
    return f'<tool_result name="{name}">' if name else "<tool_result>"


def error_in_words(result: Message) -> Message:
    """For a protocol that has no mark for a tool that failed."""
    if "is_error" not in result.extra:
        return result
    extra = dict(result.extra)
    if not extra.pop("is_error"):
        return replace(result, extra=extra)
    if isinstance(result.content, str):
        return replace(result, content=FAILED + result.content, extra=extra)
    return replace(result, content=[TextPart(FAILED.strip()), *result.content], extra=extra)
