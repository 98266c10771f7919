"""What a worker and the store tell each other about requests that have ended.

The store reads neither a request's line nor a worker's status. It sorts the lines, finds them by their
labels, and adds counts up.
"""

from msgspec import Struct

SLOTS_KEPT = 64  # Of each width.
STATUS_HOLDS = 15  # A worker that has said nothing for this many seconds is taken to be gone.
FORGET_WORKER_AFTER = 86400
TRIM_AT_MOST = 2000  # Beyond what a batch adds, so that a history which is made shorter shrinks in steps.
LAST_POSITION = 2**63 - 1


class Entry(Struct, array_like=True, gc=False):
    position: int  # It grows with the time at which the request ended, on whichever replica.
    labels: str
    line: str


class Slot(Struct, array_like=True):
    """The counts of `width` seconds."""

    width: int
    start: int
    counts: dict[str, int]


class Batch(Struct, array_like=True):
    worker: str
    number: int  # A batch that is sent again keeps its number, so that it is added only once.
    entries: list[Entry]
    keep: int  # How many entries the history holds.
    slots: list[Slot]
    status: str  # Empty if the worker is stopping.


class Search(Struct):
    """For the newest entries before a position whose labels hold all of these texts."""

    texts: list[str]
    limit: int
    before: int = LAST_POSITION
