"""What a worker and the store tell each other about limits and spend.

An *account* is a client, or one of its issued keys. A worker sends numbered *reports*, one at a time. Each
has the *wishes* of the requests that are waiting, which the store admits or refuses in one atomic step.

A report can be sent again. What it adds to the store (`Claim.used`, `Settlement.spends`) counts only for
a new number, and all else in it replaces what the worker said before.
"""

from typing import Literal, NamedTuple

from msgspec import Struct

NANO = 10**9  # Money is counted in whole billionths of a dollar, so that sums are exact.
WINDOW = 60  # The "minute" of the limits, in seconds.
LEASE = 10  # A worker that has not reported for this long is taken for dead.
NO_LIMIT = 2**62

Obstacle = Literal["budget", "tokens", "requests", "open", "reserved"]


def account_of(client: str, key: str = "") -> str:
    """A client's name has no spaces."""
    return f"{client} {key}" if key else client


class Labels(NamedTuple):
    """What spend is grouped by. A label that a request lacks is empty."""

    day: str
    client: str
    key: str
    user: str
    tag: str
    model: str


class Counters(Struct, array_like=True, gc=False):
    requests: int = 0
    failed_requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    cost: int = 0
    estimated_cost: int = 0  # A part of `cost`.
    unpriced: int = 0  # Attempts whose tokens are here and whose cost is not known.

    def add(self, other: "Counters") -> None:
        self.requests += other.requests
        self.failed_requests += other.failed_requests
        self.prompt_tokens += other.prompt_tokens
        self.completion_tokens += other.completion_tokens
        self.cache_read_tokens += other.cache_read_tokens
        self.cache_write_tokens += other.cache_write_tokens
        self.reasoning_tokens += other.reasoning_tokens
        self.cost += other.cost
        self.estimated_cost += other.estimated_cost
        self.unpriced += other.unpriced


Spend = tuple[Labels, Counters]
Row = tuple[tuple[str, ...], Counters]  # The labels that were asked for, and their sums.
# Spend is kept by day and by month: once with all labels, and once with only these, which is quick to read.
SUMMARY_LABELS = ("day", "client", "model")


class Stretch(NamedTuple):
    """Some rows of spend that follow one another in the order of their labels."""

    after: tuple[str, ...]  # Empty from the start.
    rows: int


class Second(Struct, array_like=True, gc=False):
    """What an account used within one second."""

    until: float  # When it stops counting.
    requests: int
    tokens: int


def add_to_window(window: list[Second], until: float, requests: int, tokens: int) -> None:
    """A window is in order, and has one entry for each second."""
    at, start = len(window), until // 1
    while at and window[at - 1].until >= start + 1:
        at -= 1
    if not at or (second := window[at - 1]).until < start:
        window.insert(at, Second(until, requests, tokens))
        return
    second.requests += requests
    second.tokens += tokens
    # Tokens are counted when a request ends, and must not extend its time in the window.
    if requests and until > second.until:
        second.until = until


class Bounds(Struct, array_like=True, frozen=True):
    requests: int = NO_LIMIT
    tokens: int = NO_LIMIT
    open: int = NO_LIMIT
    budget: int = NO_LIMIT


class Tally(Struct, array_like=True, gc=False):
    """What counts against an account's bounds."""

    requests: int = 0
    tokens: int = 0
    open: int = 0
    spent: int = 0
    reserved: int = 0  # By the open requests.

    def add(self, other: "Tally") -> None:
        self.requests += other.requests
        self.tokens += other.tokens
        self.open += other.open
        self.spent += other.spent
        self.reserved += other.reserved

    def obstacle(self, bounds: Bounds, is_billed: bool) -> Obstacle | None:
        """The rule of admission, for SQLite and for a worker without its store. `report.lua` repeats it."""
        if is_billed and self.spent >= bounds.budget:
            return "budget"
        if is_billed and self.tokens >= bounds.tokens:
            return "tokens"
        if is_billed and self.requests >= bounds.requests:
            return "requests"
        if self.open >= bounds.open:
            return "open"
        if is_billed and self.spent + self.reserved >= bounds.budget:
            return "reserved"
        return None


class Claim(Struct, array_like=True):
    """A worker's part in one account."""

    account: str
    bounds: Bounds
    periods: tuple[str, ...]  # The days or the month whose spend counts against the budget.
    used: list[Second]  # Since the last report, by the worker's clock.
    holding: Tally  # Its open requests, and spend that is in no settlement yet.


class Wish(Struct, array_like=True):
    claims: list[int]  # Places in `Report.claims`. It must pass them all, and then counts for them all.
    reserved: int = 0
    # What it is charged if its worker dies. A request that no vendor bills has none, and takes only a place.
    estimate: Spend | None = None


class Settlement(Struct, array_like=True):
    spends: list[Spend]  # Of the requests that have ended since the last settlement.
    open: bytes  # The estimates of all open requests. It is a packed `list[Spend]`, and seldom unpacked.


class Report(Struct, array_like=True):
    worker: str
    number: int
    now: float  # By the worker's clock.
    claims: list[Claim] = []
    wishes: list[Wish] = []
    settlement: Settlement | None = None
    lease: float = LEASE


class Standing(Struct, array_like=True):
    """An account, apart from what this worker holds."""

    spent: int
    window: list[Second]  # By the store's clock.
    others: Tally  # What the other workers hold.


class Verdicts(Struct, array_like=True):
    now: float  # By the store's clock.
    # If not, the store took the worker for dead or has lost a report, and may be wrong about what it holds.
    is_in_step: bool
    standings: list[Standing]  # For each claim.
    refusals: list[tuple[int, int, Obstacle]]  # The places of a wish and of the claim that is in its way.
