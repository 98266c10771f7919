"""A model's price for tokens."""

from msgspec import Struct

from app.accounting.tokens import Tokens


class Rates(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    def cost(self, tokens: Tokens) -> float:
        uncached = tokens.prompt - tokens.cache_read - tokens.cache_write
        cached = tokens.cache_read * self.cache_read + tokens.cache_write * self.cache_write
        return (uncached * self.input + cached + tokens.completion * self.output) / 1e6
