"""Gives a call the client's own names for its tool and parameters, where the vendor was given others."""

import re
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from adapters.deltas import CallArguments, CallOpened, Delta, Finish
from adapters.json_values import as_text

# A name that the vendor was given in place of the client's is one word of up to 64 characters. It holds a
# hash, so no other string in the arguments is mistaken for it.
_FIRST_WORD = re.compile(r'"\w++', re.ASCII)
_START_OF_A_STRING = re.compile(r'"\w{0,64}+\Z', re.ASCII)


class ClientsToolNames:
    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = names

    def apply(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if type(delta) is CallOpened:
                delta = replace(delta, name=self._names.get(delta.name, delta.name))
            yield delta

    def flush(self) -> Iterable[Delta]:
        return ()


class ClientsParameterNames:
    """Arguments still stream. Only the end of a piece waits, while it may be the start of a name."""

    def __init__(self, names: Mapping[str, str]) -> None:
        self._names = {as_text(new)[:-1]: as_text(own)[:-1] for new, own in names.items()}
        self._held: dict[tuple[int, int], str] = {}  # By the call's number and choice.

    def apply(self, deltas: Iterable[Delta]) -> Iterator[Delta]:
        for delta in deltas:
            if type(delta) is CallArguments:
                if text := self._restored((delta.number, delta.choice), delta.text):
                    yield replace(delta, text=text)
                continue
            if type(delta) is Finish:
                yield from self.flush()
            yield delta

    def flush(self) -> Iterable[Delta]:
        held, self._held = self._held, {}
        return [CallArguments(number, text, choice) for (number, choice), text in held.items()]

    def _restored(self, call: tuple[int, int], text: str) -> str:
        text = self._held.pop(call, "") + text
        if start := _START_OF_A_STRING.search(text):
            text, self._held[call] = text[: start.start()], start[0]
        return _FIRST_WORD.sub(lambda word: self._names.get(word[0], word[0]), text)
