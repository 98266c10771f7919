"""The samples of a benchmark, and their medians as a Markdown table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import median

from bench.figures import FIGURES
from bench.gateways import TENSORZERO

# Stands in a product's place for ssegate's samples on that route. All others are on the chat route.
ON_MESSAGES = "/v1/messages"


def number(value: float) -> str:
    """To three significant digits, with no exponent."""
    return f"{value:,.{0 if value >= 99.95 else 1 if value >= 9.995 else 2}f}"


def compared(samples: list[float], bases: list[float]) -> str:
    """The ratio of the medians, and the lowest and highest ratio within one run, which show the noise."""
    if not all(base > 0 for base in bases):  # Under a tiny load, memory may not grow at all.
        return "-"
    ratios = [sample / base for sample, base in zip(samples, bases, strict=True)]
    return f"{number(median(samples) / median(bases))}x ({number(min(ratios))} to {number(max(ratios))})"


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
        value, base = self.value(figure, protocol, product), self.value(figure, protocol, to)
        return value / base if value is not None and base else None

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

    def table_of_apis(self) -> str:
        paced, rows = FIGURES["paced"], []
        for protocol in self.protocols:
            pair = [self.samples["paced", protocol, name] for name in (ON_MESSAGES, "ssegate")]
            values = (f"{number(median(each))} {paced.unit}" for each in pair)
            rows.append([paced.title, protocol, *values, compared(*pair)])
        return markdown(["Figure", "Upstream", ON_MESSAGES, "/v1/chat/completions", "Ratio"], rows)

    def _comparison(self, figure: str, protocol: str, other: str) -> str:
        return compared(self.samples[figure, protocol, "ssegate"], self.samples[figure, protocol, other])

    def _cell(self, figure: str, protocol: str, product: str) -> str:
        value, ratio = self.value(figure, protocol, product), self.ratio(figure, protocol, product)
        if value is None:
            return "-"
        beside = "" if ratio is None or product == TENSORZERO.name else f" ({number(ratio)}x)"
        return f"{number(value)} {FIGURES[figure].unit}{beside}"
