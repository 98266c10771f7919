"""A model's price for tokens."""

from msgspec import Struct

from app.accounting.tokens import Tokens


class Rates(Struct, frozen=True):
    """Dollars for a million tokens."""

    input: float
    output: float
    cache_read: float
    cache_write: float

    @classmethod
    def of(cls, prompt: float, output: float, cache_read: float | None, cache_write: float | None) -> "Rates":
        """A cached token without a price of its own costs what any other does."""
        read, write = (prompt if rate is None else rate for rate in (cache_read, cache_write))
        return cls(prompt, output, read, write)

    def cost(self, tokens: Tokens) -> float:
        uncached = tokens.prompt - tokens.cache_read - tokens.cache_write
        cached = tokens.cache_read * self.cache_read + tokens.cache_write * self.cache_write
        return (uncached * self.input + cached + tokens.completion * self.output) / 1e6
