"""Joins a surrogate pair that was split over two events, and turns a lone half into U+FFFD."""

from collections.abc import Iterable, Iterator

from msgspec.structs import asdict, replace

from adapters.deltas import CallPiece, End, RawDelta, Reasoning, Refusal, Text
from adapters.json_values import without_surrogates
from app.repairs import Repair, Repairs

Carrier = Text | Reasoning | Refusal | CallPiece


class SurrogateJoiner:
    """Only a stream that has shown a surrogate passes through here."""

    def __init__(self, repairs: Repairs) -> None:
        self._repairs = repairs
        self._first_halves: dict[object, Carrier] = {}  # By the run of text that each belongs to.

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if isinstance(delta, End):
                yield from self.flush()
            elif isinstance(delta, Text | Reasoning | Refusal):
                delta = self._join(delta, (type(delta), delta.choice), "text")
            elif isinstance(delta, CallPiece) and isinstance(delta.arguments, str):
                delta = self._join(delta, (delta.index, delta.choice), "arguments")
            yield self._replace_lone_halves(delta)

    def flush(self) -> Iterator[RawDelta]:
        halves, self._first_halves = self._first_halves, {}
        return map(self._replace_lone_halves, halves.values())

    def _join(self, delta: Carrier, run: object, field: str) -> Carrier:
        if not (text := getattr(delta, field)):
            return delta
        if held := self._first_halves.pop(run, None):
            first = getattr(held, field)
            if "\udc00" <= text[0] <= "\udfff":
                self._repairs.note(Repair.SPLIT_SURROGATE_PAIR)
                first, text = without_surrogates(first + text[0]), text[1:]
            text = first + text
        if "\ud800" <= text[-1] <= "\udbff":
            self._first_halves[run], text = replace(delta, **{field: text[-1]}), text[:-1]
        return replace(delta, **{field: text})

    def _replace_lone_halves(self, delta: RawDelta) -> RawDelta:
        fields = asdict(delta)
        replaced = without_surrogates(fields)
        if replaced == fields:
            return delta
        self._repairs.note(Repair.LONE_SURROGATE)
        return replace(delta, **replaced)
