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


def compared(samples: list[float], bases: list[float]) -> str:
    """The median of the runs' ratios, and the lowest and highest, which show the noise."""
    if not all(base > 0 for base in bases):  # Under a tiny load, memory may not grow at all.
        return "-"
    ratios = [sample / base for sample, base in zip(samples, bases, strict=True)]
    return f"{number(median(ratios))}x ({number(min(ratios))} to {number(max(ratios))})"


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
    other_builds: list[str]  # Among the products. ssegate is compared with each.
    samples: defaultdict[tuple[str, str, str], list[float]] = field(default_factory=lambda: defaultdict(list))

    def value(self, figure: str, protocol: str, product: str) -> float | None:
        samples = self.samples[figure, protocol, product]
        return median(samples) if samples else None

    def ratio(self, figure: str, protocol: str, product: str, to: str = TENSORZERO.name) -> float | None:
        pairs = zip(self.samples[figure, protocol, product], self.samples[figure, protocol, to], strict=False)
        return median(ratios) if (ratios := [value / base for value, base in pairs if base]) else None

    def table(self) -> str:
        rows = [
            [
                FIGURES[figure].title,
                protocol,
                *(self._cell(figure, protocol, name) for name in self.products),
                *(self._comparison(figure, protocol, name) for name in self.other_builds),
            ]
            for figure in self.figures
            for protocol in self.protocols
        ]
        comparisons = [f"ssegate / {name}" for name in self.other_builds]
        return markdown(["Figure", "Upstream", *self.products, *comparisons], rows)

    def _comparison(self, figure: str, protocol: str, other: str) -> str:
        return compared(self.samples[figure, protocol, "ssegate"], self.samples[figure, protocol, other])

    def _cell(self, figure: str, protocol: str, product: str) -> str:
        value, ratio = self.value(figure, protocol, product), self.ratio(figure, protocol, product)
        if value is None:
            return "-"
        beside = "" if ratio is None or product == TENSORZERO.name else f" ({number(ratio)}x)"
        return f"{number(value)} {FIGURES[figure].unit}{beside}"
