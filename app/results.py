"""How an attempt ended, and what a request cost. Logs, metrics and traces read these, and steer nothing."""

from collections.abc import Mapping, Sequence
from typing import Literal

from msgspec import Struct

from adapters.billing import Bill
from adapters.deltas import Usage, token_count
from adapters.errors import GatewayError
from adapters.replies.blame import refuses_account

# Why an attempt was made. The first attempt at a fallback counts as a retry too.
Purpose = Literal["first", "retry", "hedge", "mend", "continuation"]


class AttemptResult(Struct, frozen=True, kw_only=True):
    """Times are those of the monotonic clock. Text from the upstream is redacted, and then cut short."""

    upstream: str
    vendor: str
    model: str
    host: str | None = None
    port: int | None = None
    purpose: Purpose = "first"
    error: GatewayError | None = None

    started: float
    ended: float
    first_output: float | None = None
    network_silence: float = 0
    content_silence: float = 0

    # Of the request:
    request_bytes: int = 0  # 0 if none was sent.
    dropped: Sequence[str] = ()
    adjusted: Sequence[str] = ()
    mended: Sequence[str] = ()  # The fields that were changed because the attempt before was refused.

    # Of the reply:
    status: int | None = None
    request_id: str | None = None
    content_type: str | None = None
    answer_id: str | None = None
    answered_model: str | None = None
    last_event: str | None = None
    finish_reason: str | None = None
    finish_word: str | None = None  # The vendor's own.
    usage: Usage | None = None  # As last reported, which is the final count only if the attempt succeeded.
    bill: Bill | None = None  # Without one, `usage` is all that is billed.
    output_size: int = 0  # Of text, reasoning and arguments, in bytes of UTF-8.
    repairs: Mapping[str, int] = {}
    capture: str | None = None

    @property
    def prompt_tokens(self) -> int:
        return token_count(self.usage and self.usage.prompt_tokens)

    @property
    def completion_tokens(self) -> int:
        return token_count(self.usage and self.usage.completion_tokens)

    @property
    def seconds_to_first_output(self) -> float | None:
        return self.first_output and self.first_output - self.started

    @property
    def is_account_refused(self) -> bool:
        return refuses_account(self.error)

    @property
    def outcome(self) -> str:
        return self.error.label if self.error else "ok"


class Charge(Struct):
    """What an attempt is charged, or the sum for a request. Where a vendor gave no count, it is estimated."""

    prompt_tokens: int = 0  # With cache reads and writes.
    completion_tokens: int = 0  # With reasoning.
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    dollars: float | None = None  # In whole billionths. None if no price is known.
    is_estimate: bool = False
    by_attempt: "list[tuple[AttemptResult, Charge]]" = []  # Of a request: the attempts that a vendor bills.

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def add(self, attempt: AttemptResult, charge: "Charge") -> None:
        self.prompt_tokens += charge.prompt_tokens
        self.completion_tokens += charge.completion_tokens
        self.cache_read_tokens += charge.cache_read_tokens
        self.cache_write_tokens += charge.cache_write_tokens
        self.reasoning_tokens += charge.reasoning_tokens
        if charge.dollars is not None:
            self.dollars = round(self.dollars + charge.dollars, 9) if self.dollars else charge.dollars
        self.is_estimate |= charge.is_estimate
        self.by_attempt.append((attempt, charge))
