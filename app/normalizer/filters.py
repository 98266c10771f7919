"""What may stand between an adapter and the normalizer, for the streams that need it."""

from collections.abc import Iterable
from typing import Protocol

from adapters.deltas import Delta
from adapters.options import Options
from app.normalizer.cumulative import CumulativeText
from app.normalizer.think_tags import ThinkTags


class Filter(Protocol):
    def apply(self, deltas: Iterable[Delta]) -> Iterable[Delta]:
        """Take the deltas of one event."""

    def flush(self) -> Iterable[Delta]:
        """What is still held back, when the reply ends without its terminator."""


def filters_for(options: Options) -> list[Filter]:
    """Each of these could change a valid answer, so it has to be asked for."""
    filters: list[Filter] = [CumulativeText()] if options.cumulative_text else []
    if options.think_tags != "off":
        filters.append(ThinkTags(starts_open=options.think_tags == "open"))
    return filters
