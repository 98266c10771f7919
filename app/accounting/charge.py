"""What one request was charged, for its log line and the metrics."""

from msgspec import Struct

from adapters.json_values import Json
from app.accounting.tokens import Tokens
from app.results import AttemptResult
from app.store.counts import NANO


class Charge(Struct):
    """The sums over its attempts."""

    tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0
    is_estimate: bool = False
    cost: int | None = None  # In billionths of a dollar. None if no attempt has a known cost.
    costs: list[tuple[AttemptResult, float]] = []  # In dollars, for each attempt that has one.

    def add(self, attempt: AttemptResult, tokens: Tokens, cost: int | None) -> None:
        self.tokens += tokens.prompt + tokens.completion
        self.cache_read_tokens += tokens.cache_read
        self.cache_write_tokens += tokens.cache_write
        self.reasoning_tokens += tokens.reasoning
        if cost is not None:
            self.cost = (self.cost or 0) + cost
            self.costs.append((attempt, cost / NANO))
            self.is_estimate |= tokens.is_estimate

    def log_fields(self) -> Json:
        fields: Json = {}
        if self.cost is not None:
            fields["cost_usd"] = self.cost / NANO
        if self.is_estimate:
            fields["cost_estimated"] = True
        if self.tokens:
            fields["cache_read_tokens"] = self.cache_read_tokens
            fields["cache_write_tokens"] = self.cache_write_tokens
            fields["reasoning_tokens"] = self.reasoning_tokens
        return fields
