"""Takes off the Markdown fence that a model puts around JSON even when it is told not to."""

import re
from collections.abc import Iterable, Iterator

from adapters.deltas import End, Finish, RawDelta, Text

OPENING = re.compile(r"\s*```(?:json)?(?=[\s{\[])\s*", re.IGNORECASE)
# No fence comes after so much white space, and text is not held back without bound.
MAX_HELD = 64


class JsonFence:
    def __init__(self) -> None:
        self._is_fenced: bool | None = None  # None until the first text shows it.
        self._held = ""

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if isinstance(delta, Text) and self._is_fenced is not False:
                yield Text(self._ready(self._held + delta.text))
                continue
            if isinstance(delta, Finish | End):
                yield from self.flush()
            yield delta

    def flush(self) -> Iterator[RawDelta]:
        held, self._held = self._held, ""
        if held and not (self._is_fenced and held.strip() == "```"):
            yield Text(held)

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
