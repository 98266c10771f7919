"""What a worker and the store tell each other about limits and spend.

A worker may admit a request only with a *permit* for it, which counts against the client's requests per
minute, and a *place*, which counts against its open requests. The store never hands out more than the
limits allow. A worker holds what it got until its next report, which says what it used and claims afresh.
"""

from msgspec import Struct

NANO = 10**9  # Money is counted in whole billionths of a dollar, so that sums are exact.
WINDOW = 60  # The "minute" of the limits, in seconds.


class Spend(Struct, array_like=True):
    period: str
    client: str
    model: str
    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    cost: int = 0
    unpriced: int = 0  # Attempts whose tokens are here and whose cost is not known.


class Claim(Struct, array_like=True, kw_only=True):
    client: str
    period: str  # That of its budget.
    # Used since the last report:
    requests: int = 0
    tokens: int = 0
    age: float = 0  # Seconds since the last of those requests was admitted. They count from then.
    # Its limits, with 0 for none:
    max_requests: int = 0
    max_open: int = 0

    open: int = 0  # Requests that this worker is serving.
    waiting: int = 0  # Requests that want to be admitted now.
    expected: int = 0  # Requests that may come before the next report.


class Report(Struct, array_like=True):
    worker: str
    number: int  # A report that is sent again keeps its number, so that what it used is added only once.
    claims: list[Claim]
    spends: list[Spend]
    window: float = WINDOW
    lease: float = 30  # How long a worker that has died goes on holding what it got.


class Second(Struct, array_like=True):
    """What was used within one second."""

    until: float  # When it stops counting.
    requests: int
    tokens: int


class Standing(Struct, array_like=True):
    granted: int  # How many of the waiting requests are admitted.
    spare: int  # Further permits and places, for the expected requests.
    spare_places: int
    lacks_places: bool  # Whether it is for want of places that some are not admitted.
    others_have_spare: bool  # If so, what is refused now may be granted after their next reports.
    spent: int
    now: float  # By the store's clock, as is `until`.
    window: list[Second]
