"""Puts an answer's reasoning into its calls' ids, for a vendor that demands it back on the next turn."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from adapters.deltas import CallPiece, RawDelta, Reasoning, State


class KeptThoughts:
    def __init__(self) -> None:
        self._since_last_call: dict[int, list[str]] = defaultdict(list)

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if type(delta) is Reasoning:
                self._since_last_call[delta.choice].append(delta.text)
            elif type(delta) is CallPiece and (
                thought := "".join(self._since_last_call.pop(delta.choice, ()))
            ):
                yield State({"thought": thought}, delta.choice)
            yield delta

    def flush(self) -> Iterable[RawDelta]:
        return ()
