"""What a worker and the store tell each other about responses."""

from typing import Literal

from msgspec import Struct

# The most that one step reads or drops, so that a long conversation holds up no one else's steps.
PAGE_ROWS, PAGE_BYTES = 128, 2 * 2**20
ROW_BYTES = 400  # About what a response or an item takes in the store beside its content.

Outcome = Literal[
    "saved",
    "no_room",
    "again",  # It dropped as much as one step may, and needs to drop more.
]


class Terms(Struct, array_like=True):
    keep: float
    max_bytes: int
    max_client_bytes: int


class Entry(Struct):
    address: str
    previous: str  # The address of the response that it follows, or empty.
    client: str
    turn: bytes  # What a later turn needs of it.
    details: bytes  # The rest, which only a client that fetches the response needs.
    items: dict[str, bytes]  # Those of its output, each at an address of its own.

    @property
    def size(self) -> int:
        content = len(self.turn) + len(self.details) + sum(map(len, self.items.values()))
        return content + ROW_BYTES * (1 + len(self.items))


class Stretch(Struct):
    """A part of a chain."""

    turns: list[bytes]  # From the newest back, if they were asked for.
    previous: str  # Where the chain goes on, or empty at its start.
