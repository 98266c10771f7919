"""What may stand between an adapter and the normalizer, for the streams that need it."""

from collections.abc import Iterable
from typing import Protocol

from adapters.catalog.options import Options
from adapters.deltas import RawDelta
from app.normalizer.cumulative import CumulativeText
from app.normalizer.kept_thoughts import KeptThoughts
from app.normalizer.surrogates import SurrogateMender
from app.normalizer.think_tags import ThinkTags
from app.repairs import Repairs


class Filter(Protocol):
    def apply(self, deltas: Iterable[RawDelta]) -> Iterable[RawDelta]:
        """Take the deltas of one event."""

    def flush(self) -> Iterable[RawDelta]:
        """What is still held back, when the reply ends without its terminator."""


def filters_for(options: Options) -> list[Filter]:
    """In the order in which they apply. Each changes a valid answer, so it has to be asked for."""
    filters: list[Filter] = [CumulativeText()] if options.cumulative_text else []
    if options.think_tags != "off":
        filters.append(ThinkTags(starts_open=options.think_tags == "open"))
    if options.replay_reasoning == "always":
        filters.append(KeptThoughts())
    return filters


def add_mender(filters: list[Filter], repairs: Repairs) -> None:
    """Called when a stream shows a surrogate.

    The mender goes after `CumulativeText`, since it must see each piece of text only once, and before the
    other filters, since they cannot handle half a character.
    """
    if not any(isinstance(stage, SurrogateMender) for stage in filters):
        filters.insert(sum(isinstance(stage, CumulativeText) for stage in filters), SurrogateMender(repairs))
