"""Cuts one huge event's deltas up, so that they can be written in turns while other streams go on."""

from collections import deque
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from adapters.deltas import CallPiece, Prose, RawDelta
from adapters.errors import GatewayError

PIECE = 256 * 1024  # Characters. To write this many takes under a millisecond.


def in_pieces(deltas: Iterable[RawDelta]) -> deque[Iterable[RawDelta]]:
    """At least one piece. A finish stays beside the text's end, since one that stands alone means more."""
    pieces: list[list[RawDelta]] = [[]]
    try:
        for delta in deltas:
            first, *rest = _cut(delta)
            pieces[-1].append(first)
            pieces += ([each] for each in rest)
    except GatewayError as error:  # The text that came before a fault is sent before it.
        return deque([*pieces, _raising(error)])
    return deque(pieces)


def _cut(delta: RawDelta) -> list[RawDelta]:
    if isinstance(delta, Prose) and isinstance(text := delta.text, str):
        return [replace(delta, text=text[at : at + PIECE]) for at in range(0, len(text) or 1, PIECE)]
    if isinstance(delta, CallPiece) and isinstance(text := delta.arguments, str):
        rest = (
            replace(delta, name=None, arguments=text[at : at + PIECE])
            for at in range(PIECE, len(text), PIECE)
        )
        return [replace(delta, arguments=text[:PIECE]), *rest]
    return [delta]


def _raising(error: GatewayError) -> Iterator[RawDelta]:
    yield from ()
    raise error
