"""Ends an answer at a stop sequence, for a vendor that cannot."""

from collections.abc import Iterable, Iterator, Sequence

from adapters.deltas import CallPiece, End, Finish, HeldOutput, RawDelta, Text

STOPPED = "stop_sequence"  # In place of a vendor's word for the finish.


class StopSequences:
    """The sequence that is complete first counts, as it would for a model, however the text is cut."""

    def __init__(self, stops: Sequence[str], choices: int) -> None:
        self._stops = stops
        self._beginnings = {stop[:length] for stop in stops for length in range(1, len(stop))}
        self._longest = max(map(len, stops))
        self._choices = choices
        self._held: dict[int, str] = {}  # The end of each choice's text, while a sequence may begin there.
        self._stopped: set[int] = set()

    def apply(self, deltas: Iterable[RawDelta]) -> Iterator[RawDelta]:
        for delta in deltas:
            if self._stopped and getattr(delta, "choice", None) in self._stopped:
                continue
            if type(delta) is Text and delta.text:
                yield from self._up_to_a_stop(self._held.pop(delta.choice, "") + delta.text, delta.choice)
                continue
            if type(delta) is CallPiece and delta.choice in self._held:
                yield Text(self._held.pop(delta.choice), delta.choice)
            elif type(delta) is End:
                yield from self.flush()
                yield delta
                return
            yield delta
        if len(self._stopped) >= self._choices:
            yield End()

    def flush(self) -> Iterable[RawDelta]:
        held, self._held = self._held, {}
        return [Text(text, choice) for choice, text in held.items()]

    def _up_to_a_stop(self, text: str, choice: int) -> Iterator[RawDelta]:
        found = [(at + len(stop), at) for stop in self._stops if (at := text.find(stop)) >= 0]
        if found:
            self._stopped.add(choice)
            yield Text(text[: min(found)[1]], choice)
            yield Finish("stop", STOPPED, choice)
            return
        for at in range(max(0, len(text) - self._longest), len(text)):
            if text[at:] in self._beginnings:
                text, self._held[choice] = text[:at], text[at:]
                break
        yield Text(text, choice) if text else HeldOutput(choice)
