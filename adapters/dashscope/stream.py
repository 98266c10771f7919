"""Reads a generation stream. It has no terminator: the answer is finished when each choice has a reason."""

from collections.abc import Iterator, Sequence

from adapters.base import StreamReader
from adapters.billing import Bill
from adapters.deltas import (
    CallPiece,
    Citation,
    Finish,
    RawDelta,
    Reasoning,
    Start,
    Text,
    Usage,
    VendorFields,
    VendorToolRun,
)
from adapters.json_values import Json, non_null_except
from adapters.openai_chat.billing import chat_bill
from adapters.openai_chat.shapes import check_for_error, read_logprobs, read_usage
from adapters.openai_chat.stream import FINISH_REASONS

COUNTS = ("input_tokens", "output_tokens", "total_tokens", "input_tokens_details", "output_tokens_details")
OWN_TOOLS = ("search_info", "tool_info")


class DashScopeReader(StreamReader):
    has_terminator = False
    event_names = ("message", "result")

    def __init__(self) -> None:
        self._is_named = self._has_finish = False
        # Every event has these, so only the last is read. Each choice counts its own output.
        self._usage: dict[int, Json] = {}
        self._own_fields: Json = {}  # Of tools that DashScope ran itself, which it repeats too.

    def read(self, payload: Json, name: str) -> Sequence[RawDelta]:
        if not (output := payload.get("output")):
            check_for_error(payload, alone=name.startswith(self.event_names))
        deltas: list[RawDelta] = []
        if not self._is_named:
            self._is_named = True
            deltas.append(Start(payload.get("request_id")))
        index = 0
        if output:
            text, word = output.pop("text", None), output.pop("finish_reason", None)
            # `result_format` "text" has the one choice's fields in the output itself.
            choices = output.pop("choices", None) or ({"message": {"content": text}, "finish_reason": word},)
            if output and self._keep_own_fields(output):
                deltas.append(VendorToolRun())
            for place, choice in enumerate(choices):
                index = choice.get("index", place)
                self._read_choice(choice, index, deltas)
        if usage := payload.get("usage"):
            self._usage[index] = usage
        if self._has_finish and self._usage:
            deltas += _read_usage(list(self._usage.values()))
        return deltas

    def bill(self) -> Bill:
        return chat_bill(next(_read_usage(list(self._usage.values())), None) if self._usage else None)

    def _read_choice(self, choice: Json, index: int, deltas: list[RawDelta]) -> None:
        if logprobs := choice.get("logprobs"):
            deltas += read_logprobs(logprobs, index)
        if message := choice.get("message"):
            message.pop("role", None)
            if reasoning := message.pop("reasoning_content", None):
                deltas.append(Reasoning(reasoning, index))
            if isinstance(content := message.pop("content", None), list):
                deltas += _read_parts(content, index)
            elif content:
                deltas.append(Text(content, index))
            if message:
                deltas += _read_rest(message, index)
        if (word := choice.get("finish_reason")) and word != "null":
            self._has_finish = True
            deltas += [*self._read_own_fields(index), Finish(FINISH_REASONS.get(word), word, index)]

    def _keep_own_fields(self, output: Json) -> bool:
        """Returns whether one of DashScope's tools has news before the answer's finish."""
        before = [self._own_fields.get(name) for name in OWN_TOOLS]
        for name, value in output.items():
            # After the event with the sources of a search, the others have empty lists in their place.
            if isinstance(value, dict) and isinstance(kept := self._own_fields.get(name, {}), dict):
                value = kept | {key: inner for key, inner in value.items() if inner}
            if value:
                self._own_fields[name] = value
        return not self._has_finish and before != [self._own_fields.get(name) for name in OWN_TOOLS]

    def _read_own_fields(self, index: int) -> Iterator[RawDelta]:
        fields, self._own_fields = self._own_fields, {}
        for source in fields.get("search_info", {}).get("search_results", ()):
            if url := source.get("url"):
                yield Citation(url, source.get("title") or "", choice=index)
        if blocks := [{"type": name, name: value} for name, value in fields.items()]:
            yield VendorFields("delta", {"vendor_blocks": blocks}, index)


def _read_rest(message: Json, index: int) -> Iterator[RawDelta]:
    for place, call in enumerate(message.get("tool_calls") or ()):
        function = call.get("function") or {}
        name, arguments = function.get("name"), function.get("arguments")
        yield CallPiece(call.get("index", place), call.get("id"), name, arguments, index)
    if own := non_null_except(message, "tool_calls"):
        yield VendorFields("delta", own, index)


def _read_usage(by_choice: list[Json]) -> Iterator[Usage]:
    last = by_choice[-1]
    prompt_details = (last.get("input_tokens_details") or {}) | (last.get("prompt_tokens_details") or {})
    in_openai_names = {
        "prompt_tokens": last.get("input_tokens"),
        "completion_tokens": sum(usage.get("output_tokens") or 0 for usage in by_choice),
        "prompt_tokens_details": prompt_details,
        "completion_tokens_details": last.get("output_tokens_details"),
    }
    return read_usage(non_null_except(last, *COUNTS) | in_openai_names)


def _read_parts(parts: list[Json], index: int) -> Iterator[RawDelta]:
    for part in parts:
        if text := part.get("text"):
            yield Text(text, index)
        if own := non_null_except(part, "text", "type"):
            yield VendorFields("delta", {"vendor_blocks": [own]}, index, is_output=True)
