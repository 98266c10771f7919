"""Ends an answer whose text, reasoning or arguments have become one passage over and over."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from adapters.deltas import CallPiece, End, Prose, RawDelta
from adapters.errors import bad_answer
from adapters.json_values import as_text

MAX_PERIOD = 2000
MIN_REPEATS = 8
# A loop is found by searching backwards for the text's last N characters. That gives the loop's period if N
# is from one to seven periods long, and for any period one of these sizes is.
PROBE_SIZES = (7, 49, 343, MAX_PERIOD)


class Tail:
    """The end of one text. It is checked at fixed lengths, so the vendor's cuts change no result."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = max(limit, MAX_PERIOD * MIN_REPEATS)
        self._step = max(limit // 8, 64)
        self._until_look = self._step
        self._pieces: list[str] = []

    def add(self, text: str) -> None:
        at = 0
        while len(text) - at >= self._until_look:
            self._pieces.append(text[at : at + self._until_look])
            at, self._until_look = at + self._until_look, self._step
            self.look()
        self._pieces.append(text[at:])
        self._until_look -= len(text) - at

    def look(self) -> None:
        tail = "".join(self._pieces)[-self._size :]
        self._pieces = [tail]
        for size in PROBE_SIZES:
            found = tail.rfind(tail[-size:], -2 * size, -1)
            period = len(tail) - size - found
            length = max(self._limit, MIN_REPEATS * period)
            if found >= 0 and len(tail) >= length and tail.endswith(tail[-length:-period]):
                raise bad_answer(
                    "upstream_repetition",
                    f"the model repeated a passage of length {period} for {length} characters, "
                    "and `max_repetition` ended the answer",
                )


class Repetition:
    def __init__(self, limit: int) -> None:
        self._tails: dict[object, Tail] = defaultdict(lambda: Tail(limit))

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if isinstance(delta, End):
                for tail in self._tails.values():
                    tail.look()
            yield delta
            if isinstance(delta, Prose):
                self._tails[type(delta), delta.choice].add(delta.text)
            elif isinstance(delta, CallPiece) and (text := delta.arguments):
                self._tails[delta.index, delta.choice].add(text if isinstance(text, str) else as_text(text))

    def flush(self) -> Iterable[RawDelta]:
        return ()
