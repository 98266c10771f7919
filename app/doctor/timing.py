"""What the times of a capture's reads show."""

from itertools import pairwise
from typing import NamedTuple

from msgspec import Struct

from app.doctor.examination import Examination

# No model writes this many pieces, each this soon after the last, and then waits this long.
BURST_EVENTS, BURST_GAP, BURST_WAIT = 8, 0.002, 0.1


class Silence(NamedTuple):
    seconds: float
    start: float


class Timing(Struct):
    """Seconds. The first three count from the sending of the request."""

    first_byte: float | None
    first_output: float | None
    duration: float
    network_silence: float
    content_silence: float


def timing_of(seen: Examination) -> Timing:
    reads = seen.capture.reads
    return Timing(
        reads[0][0] if reads else None,
        next(iter(seen.output_times), None),
        seen.capture.ending.at,
        network_silence(seen).seconds,
        content_silence(seen).seconds,
    )


def network_silence(seen: Examination) -> Silence:
    return _longest(seen, [seen.capture.head.at, *(at for at, _ in seen.capture.reads)])


def content_silence(seen: Examination) -> Silence:
    return _longest(seen, seen.output_times)


def bursts(seen: Examination) -> list[tuple[float, int]]:
    """The time and the number of output events of each, if output came in bursts as a rule."""
    times = seen.output_times
    starts = [n for n, at in enumerate(times) if not n or at - times[n - 1] > BURST_GAP]
    if not starts or len(times) < BURST_EVENTS * len(starts) or times[starts[-1]] < BURST_WAIT * len(starts):
        return []
    return [(times[start], end - start) for start, end in pairwise([*starts, len(times)])]


def _longest(seen: Examination, times: list[float]) -> Silence:
    ending = seen.capture.ending
    end = [] if ending.end == "partial" else [ending.at]  # What came in between is not known.
    gaps = pairwise([0, *times, *end])
    return max((Silence(round(later - at, 6), at) for at, later in gaps), default=Silence(0, 0))
