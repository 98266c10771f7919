"""A delta's output as text, and the strand of the answer that it belongs to."""

from collections.abc import Iterator
from typing import NamedTuple

from adapters.deltas import CallArguments, CallOpened, Delta, Reasoning, Refusal, Text, VendorFields
from adapters.json_values import as_text


class Piece(NamedTuple):
    choice: int
    strand: str  # As a heading.
    text: str


def spoken(delta: Delta) -> str:
    if isinstance(delta, CallOpened):
        return f"\n{delta.name} "
    return delta.text if isinstance(delta, Text | Reasoning | Refusal | CallArguments) else ""


def pieces_of(delta: Delta) -> Iterator[Piece]:
    match delta:
        case Text() | Reasoning() | Refusal():
            yield Piece(delta.choice, type(delta).__name__, delta.text)
        case CallOpened() | CallArguments():
            yield Piece(delta.choice, f"Tool call {delta.number + 1}", spoken(delta).removeprefix("\n"))
        case VendorFields(fields={"vendor_blocks": list(blocks)} | {"executed_tools": list(blocks)}):
            yield from (
                Piece(delta.choice, "The vendor's own tools", f"{as_text(block)}\n") for block in blocks
            )
