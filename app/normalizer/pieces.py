"""Cuts one huge event's deltas up, so that they can be written in turns while other streams go on."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import starmap

from msgspec.structs import replace

from adapters.deltas import CallPiece, Prose, RawDelta
from adapters.errors import GatewayError

PIECE = 256 * 1024  # Characters. To write this many takes under a millisecond.


def in_pieces(deltas: Iterable[RawDelta]) -> deque[Iterable[RawDelta]]:
    """At least one piece. A finish stays with the text's end, since alone it would settle the answer.

    A piece's text is copied only when that piece is read.
    """
    places: list[list[tuple[RawDelta, int]]] = [[]]
    fault = []
    try:
        for delta in deltas:
            places[-1].append((delta, 0))
            places += ([(delta, at)] for at in range(PIECE, len(_text_of(delta)), PIECE))
    except GatewayError as error:  # The text that came before a fault is sent before it.
        fault.append(_raising(error))
    return deque([*(starmap(_cut, each) for each in places), *fault])


def _text_of(delta: RawDelta) -> str:
    text = delta.text if isinstance(delta, Prose) else delta.arguments if isinstance(delta, CallPiece) else ""
    return text if isinstance(text, str) else ""


def _cut(delta: RawDelta, at: int) -> RawDelta:
    if not (text := _text_of(delta)[at : at + PIECE]):
        return delta
    if isinstance(delta, CallPiece):
        return replace(delta, name=None if at else delta.name, arguments=text)
    return replace(delta, text=text)


def _raising(error: GatewayError) -> Iterator[RawDelta]:
    yield from ()
    raise error
