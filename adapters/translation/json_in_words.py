"""An answer in JSON from a model that cannot be held to the format, and so is told of it."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from adapters.base import StreamReader
from adapters.deltas import End, Finish, RawDelta, Text
from adapters.json_values import Json, as_text
from adapters.request import Message, Request
from adapters.translation.params import Params

ONLY_JSON = "Give your final answer as {} and nothing else: no text around it, and no code fence."
OPENING = re.compile(r"\s*```(?:json)?(?=[\s{\[])\s*", re.IGNORECASE)
# No fence comes after so much white space, and text is not held back without bound.
MAX_HELD = 64


def with_format_in_words(request: Request, params: Params) -> Request:
    """The request with its `response_format` as the last of the opening system messages."""
    wanted, messages = request.response_format, request.messages
    assert wanted
    words = ONLY_JSON.format("one JSON value" if wanted.schema else "one JSON object")
    if wanted.description:
        words += f"\n{wanted.description}"
    if wanted.schema:
        words += f"\nIt must fit this JSON Schema:\n{as_text(wanted.schema)}"
    params.adjust("response_format")
    if wanted.strict:
        params.dropped.append("response_format.strict")
    at = next((at for at, m in enumerate(messages) if m.role not in ("system", "developer")), len(messages))
    told = [*messages[:at], Message("system", words), *messages[at:]]
    return replace(request, messages=told, response_format=None)


class Unfenced(StreamReader):
    """Takes off the Markdown fence that a model puts around JSON even when told not to."""

    def __init__(self, reader: StreamReader) -> None:
        self._reader = reader
        self._is_fenced: bool | None = None  # None until the first text shows it.
        self._held = ""

    def read(self, payload: Json, name: str) -> Iterable[RawDelta]:
        deltas = self._reader.read(payload, name)
        return deltas if self._is_fenced is False else list(self._unfenced(deltas))

    def read_text(self, text: bytes, name: str) -> Iterable[RawDelta]:
        return self._reader.read_text(text, name)

    def flush(self) -> Iterable[RawDelta]:
        return [*self._unfenced(self._reader.flush()), *self._release()]

    def _unfenced(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if isinstance(delta, Text) and self._is_fenced is not False:
                yield Text(self._ready(self._held + delta.text))
                continue
            if isinstance(delta, Finish | End):
                yield from self._release()
            yield delta

    def _ready(self, text: str) -> str:
        """What of `text` is sure to be no part of a fence. The rest is held."""
        if self._is_fenced is None:
            if len(text) <= MAX_HELD and "```json".startswith(text.lstrip().lower()):
                self._held = text
                return ""
            opening = OPENING.match(text)
            self._is_fenced, text = bool(opening), text[opening.end() if opening else 0 :]
        end = max(len(text.rstrip("` \t\r\n")), len(text) - MAX_HELD) if self._is_fenced else len(text)
        self._held = text[end:]
        return text[:end]

    def _release(self) -> Iterator[RawDelta]:
        held, self._held = self._held, ""
        if held and not (self._is_fenced and held.strip() == "```"):
            yield Text(held)
