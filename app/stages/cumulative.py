"""For vendors whose every event repeats all the text so far: keeps only what is new."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from adapters.deltas import CallPiece, Prose, RawDelta
from adapters.errors import malformed


class CumulativeText:
    def __init__(self) -> None:
        # Kept as UTF-16, so that text which ends in half a surrogate pair is still a prefix of the next text.
        self._so_far: dict[object, bytes] = {}

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if isinstance(delta, Prose) and delta.text:
                if (news := self._news((type(delta), delta.choice), delta.text)) is None:
                    raise malformed("an event does not repeat the text so far, and `cumulative_text` is on")
                delta = replace(delta, text=news)
            elif isinstance(delta, CallPiece) and isinstance(delta.arguments, str) and delta.arguments:
                # Some of these vendors send arguments in pieces all the same.
                news = self._news((delta.index, delta.id or None, delta.choice), delta.arguments)
                delta = delta if news is None else replace(delta, arguments=news)
            yield delta

    def flush(self) -> Iterable[RawDelta]:
        return ()

    def _news(self, run: object, text: str) -> str | None:
        before, now = self._so_far.get(run, b""), text.encode("utf-16-le", "surrogatepass")
        if not now.startswith(before):
            return None
        self._so_far[run] = now
        return now[len(before) :].decode("utf-16-le", "surrogatepass")
