"""The samples of a benchmark, and their medians as a Markdown table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

from bench.figures import FIGURES
from bench.gateways import TENSORZERO


def number(value: float) -> str:
    """To three significant digits, with no exponent."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


@dataclass
class Results:
    figures: list[str]
    protocols: list[str]
    products: list[str]
    samples: defaultdict[tuple[str, str, str], list[float]] = field(default_factory=lambda: defaultdict(list))

    def value(self, figure: str, protocol: str, product: str) -> float | None:
        samples = self.samples[figure, protocol, product]
        return median(samples) if samples else None

    def ratio(self, figure: str, protocol: str, product: str) -> float | None:
        """To TensorZero."""
        value, base = self.value(figure, protocol, product), self.value(figure, protocol, TENSORZERO.name)
        return value / base if value is not None and base else None

    def table(self) -> str:
        rows = [
            [FIGURES[figure].title, protocol, *(self._cell(figure, protocol, name) for name in self.products)]
            for figure in self.figures
            for protocol in self.protocols
        ]
        return markdown(["Figure", "Upstream", *self.products], rows)

    def _cell(self, figure: str, protocol: str, product: str) -> str:
        value, ratio = self.value(figure, protocol, product), self.ratio(figure, protocol, product)
        if value is None:
            return "-"
        compared = "" if ratio is None or product == TENSORZERO.name else f" ({number(ratio)}x)"
        return f"{number(value)} {FIGURES[figure].unit}{compared}"
