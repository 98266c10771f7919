"""The geometry of a chart over time. Places are percentages, so one drawing fits any width."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import floor, log10
from typing import NamedTuple

BAR_SHARE = 0.72  # Of its column's width.


class Series(NamedTuple):
    name: str
    colour: str  # A class of the style sheet.
    values: Sequence[float | None]


class Axis(NamedTuple):
    """Of time: one column for each slot."""

    starts: range
    label_every: int  # Seconds.
    label_style: str
    tip_style: str


@dataclass
class Chart:
    title: str
    axis: Axis
    series: list[Series]
    tick_text: Callable[[float], str]
    value_text: Callable[[float | None], str]
    is_stacked: bool = True  # Bars on one another, or else lines.
    least_step: float = 0

    @property
    def is_empty(self) -> bool:
        return not any(any(series.values) for series in self.series)

    @cached_property
    def column_width(self) -> float:
        return 100 / len(self.axis.starts)

    @cached_property
    def _ticks(self) -> list[float]:
        """Round values from 0 to at least the highest, in at most five steps."""
        columns = zip(*(series.values for series in self.series), strict=True)
        heights = ((sum if self.is_stacked else max)(v or 0 for v in column) for column in columns)
        highest = max(heights, default=0) or 1
        unit = 10.0 ** floor(log10(highest / 5))
        step = max(self.least_step, next(unit * n for n in (1, 2, 5, 10) if unit * n * 5 >= highest))
        return [step * n for n in range(7) if step * (n - 1) < highest]

    def _y(self, value: float) -> float:
        return round(100 - 100 * value / self._ticks[-1], 2)

    def _x(self, column: float) -> float:
        return round(column * self.column_width, 2)

    def ticks(self) -> list[tuple[float, str]]:
        return [(self._y(tick), self.tick_text(round(tick, 9))) for tick in self._ticks]

    def labels(self) -> list[tuple[float, int]]:
        starts, every = self.axis.starts, self.axis.label_every
        first = starts[0] if self.axis.label_style == "day" else 0
        return [(self._x(at + 0.5), start) for at, start in enumerate(starts) if not (start - first) % every]

    def paths(self) -> Iterator[tuple[str, str]]:
        """Each with its classes and its outline, in a box of 100 by 100."""
        below = [0.0] * len(self.axis.starts)
        for series in self.series:
            if self.is_stacked:
                yield f"bars {series.colour}", "".join(self._bars(series, below))
                continue
            runs = self._runs(series)
            yield f"line {series.colour}", "".join(f"M{'L'.join(run)}" for run in runs)
            yield f"line dots {series.colour}", "".join(f"M{run[0]}h.01" for run in runs if len(run) == 1)

    def _bars(self, series: Series, below: list[float]) -> Iterator[str]:
        width = round(BAR_SHARE * self.column_width, 2)
        for at, value in enumerate(series.values):
            if value:
                bottom, below[at] = self._y(below[at]), below[at] + value
                top = min(self._y(below[at]), bottom - 0.6)  # One failure in thousands still shows.
                yield f"M{self._x(at + (1 - BAR_SHARE) / 2)} {bottom}V{top:.2f}h{width}V{bottom}z"

    def _runs(self, series: Series) -> list[list[str]]:
        """The points of a line, which breaks where there is no value."""
        runs: list[list[str]] = []
        for at, value in enumerate(series.values):
            if value is not None:
                if not at or series.values[at - 1] is None:
                    runs.append([])
                runs[-1].append(f"{self._x(at + 0.5)} {self._y(value)}")
        return runs
