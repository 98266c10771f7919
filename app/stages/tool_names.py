"""Gives a call the client's own name for its tool, where the vendor had to be given another."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from adapters.deltas import CallOpened, Delta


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
