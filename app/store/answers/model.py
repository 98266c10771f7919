"""What a worker and the store tell each other about resumable answers.

To the store an answer is a head, which it does not read, and a body that only grows. One worker writes it,
and holds a lease that each update renews.
"""

from typing import Literal

from msgspec import Struct

PAGE_BYTES = 256 * 1024

State = Literal[
    "open",
    "ended",
    "lost",  # It went past a bound, or the store dropped a part. Nothing of its body is kept.
    "abandoned",  # Its writer's lease ran out.
    "gone",  # It is unknown, or has expired.
]


class Terms(Struct, array_like=True):
    keep: float
    max_bytes: int  # Of all bodies.
    lease: float = 10
    # An answer that failed before any output is kept only for the readers that are following it.
    keep_without_key: float = 5


class Opening(Struct, array_like=True):
    id: str
    key: str  # Empty for an answer that is found by its id alone.
    head: bytes
    client: str = ""  # Whose share of the room it takes. Empty for an only client, which may use it all.


def fits(size: int, free: int, share: int | None, has_begun: bool) -> bool:
    """Whether an answer may grow by `size`. `share` is the bytes that its client has, if there are others.

    A client may begin answers while it has no more than is left free, and go on with them up to three times
    that. So whatever it does, room is left for the others, and nothing is ever removed to make some.
    """
    if share is None:
        return size <= free
    return share + size <= (free - size) * (3 if has_begun else 1)


class Update(Struct, array_like=True, kw_only=True):
    id: str
    head: bytes = b""  # Empty if it has not changed.
    offset: int = 0
    piece: bytes = b""  # Of the body, from `offset` on.
    state: Literal["open", "ended"] = "open"
    is_lost: bool = False
    has_output: bool = False  # Without any, an answer that is over gives its key up.
    is_found_by_id: bool = False


class Receipt(Struct, array_like=True):
    size: int  # The next piece begins here.
    is_lost: bool
    is_cancelled: bool
    unread_for: float  # Seconds since the last read, or since 1970.


class Page(Struct, array_like=True):
    state: State  # `open` as long as there may be more to read.
    head: bytes = b""
    piece: bytes = b""
