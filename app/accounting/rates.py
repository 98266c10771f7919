"""What each kind of work costs at one model, and how an operator's entry changes that."""

from typing import get_args

from msgspec import Struct

from adapters.billing import Kind, Quantities
from app.settings.prices import PriceSettings

MILLION = 1_000_000
PROMPT_KINDS = frozenset(kind for kind in get_args(Kind) if kind.startswith(("input", "cache")))
ANSWER_KINDS = frozenset(
    kind for kind in get_args(Kind) if kind.startswith(("output", "reasoning", "citation"))
)
# A kind without a price of its own has that of the first of these that has one.
BILLED_AS: dict[Kind, tuple[Kind, ...]] = {
    "input_audio": ("input",),
    "input_image": ("input",),
    "input_video": ("input",),
    "cache_read": ("input",),
    "cache_read_audio": ("cache_read", "input_audio", "input"),
    "cache_read_image": ("cache_read", "input_image", "input"),
    "cache_read_video": ("cache_read", "input_video", "input"),
    "cache_write": ("input",),
    "output_audio": ("output",),
    "output_image": ("output",),
    "output_video": ("output",),
    "reasoning": ("output",),
}
# These cost more than an ordinary write, so its price is only an estimate for them.
LONG_WRITES = ("cache_write_1h", "cache_write_12h")

UnitPrices = dict[Kind, float]  # Dollars for one token, search or second.


class Rates(Struct, frozen=True):
    usual: UnitPrices
    # For a prompt longer than each size, the longest first.
    long_prompts: list[tuple[int, UnitPrices]] = []
    fee: float = 0  # For each request.
    is_exact: bool = True  # False if they stand in for those of a tier or a model that has none.

    def cost(self, quantities: Quantities, premium: float = 1) -> tuple[float, bool]:
        """The dollars, and whether they are exact."""
        prices, dollars, is_exact = self.usual, self.fee, self.is_exact
        if self.long_prompts:
            prices = self._at(sum([count for kind, count in quantities.items() if kind in PROMPT_KINDS]))
        for kind, count in quantities.items():
            if count > 0:
                if (price := prices.get(kind)) is None:
                    price, is_exact = prices.get("cache_write", 0) if kind in LONG_WRITES else 0, False
                dollars += count * price * (premium if premium != 1 and is_token(kind) else 1)
        return dollars, is_exact

    def cost_of_text(self, prompt_tokens: int, output_tokens: int) -> float:
        prices = self._at(prompt_tokens) if self.long_prompts else self.usual
        return self.fee + prompt_tokens * prices["input"] + output_tokens * prices.get("output", 0)

    def _at(self, prompt_tokens: int) -> UnitPrices:
        for start, dearer in self.long_prompts:
            if prompt_tokens > start:
                return dearer
        return self.usual


def is_token(kind: Kind) -> bool:
    return kind in PROMPT_KINDS or kind in ANSWER_KINDS


def completed(prices: UnitPrices) -> UnitPrices:
    """With a price for each kind that is billed as another."""
    inherited = {
        kind: prices[others[0]]
        for kind, wider in BILLED_AS.items()
        if (others := [other for other in wider if other in prices])
    }
    return inherited | prices


def own_rates(entry: PriceSettings) -> UnitPrices:
    given: dict[Kind, float | None] = {
        "input": entry.input,
        "output": entry.output,
        "cache_read": entry.cache_read,
        "cache_write": entry.cache_write,
    }
    return {kind: price / MILLION for kind, price in given.items() if price is not None}


def adjusted(prices: UnitPrices, standard: UnitPrices, entry: PriceSettings, premium: float) -> UnitPrices:
    """The table's `prices` under an operator's entry, whose own rates take the place of the `standard` ones.

    So a tier, a long prompt or a cached token keeps its proportion to an ordinary token.
    """
    own = own_rates(entry)
    result = {
        kind: price * entry.factor * (premium if is_token(kind) else 1) for kind, price in prices.items()
    }
    for kind in (*PROMPT_KINDS, *ANSWER_KINDS):
        nearest = (kind, *BILLED_AS.get(kind, ()), "input" if kind in PROMPT_KINDS else "output")
        if given := next((other for other in nearest if other in own), None):
            if standard.get(given) and kind in prices:
                result[kind] = prices[kind] * own[given] / standard[given]
            elif kind == given or kind in BILLED_AS:
                result[kind] = own[given]
    return result
