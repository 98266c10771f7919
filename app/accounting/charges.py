"""What a request is charged for its attempts."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from app.accounting.tokens import tokens_of
from app.results import AttemptResult, Charge

if TYPE_CHECKING:
    from app.accounting.prices import Prices


def charge_of(attempts: Sequence[AttemptResult], prompt_estimate: int, prices: "Prices | None") -> Charge:
    """Without `prices`, only tokens are counted."""
    total = Charge()
    for attempt in attempts:
        if tokens := tokens_of(attempt, prompt_estimate):
            dollars = prices.cost(attempt, tokens) if prices else None
            dollars = dollars and round(dollars, 9)
            is_estimate = tokens.is_estimate and dollars is not None
            counts = tokens.prompt, tokens.completion, tokens.cache_read, tokens.cache_write, tokens.reasoning
            total.add(attempt, Charge(*counts, dollars, is_estimate, (dollars or 0) * is_estimate))
    return total
