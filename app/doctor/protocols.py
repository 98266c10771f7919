"""Finds the protocols that fit a body whose vendor nobody named."""

import re

from adapters.errors import VendorError
from adapters.registry import PROTOCOLS
from app.capture.format import Capture, UnreadableFileError
from app.capture.frames import frames_of
from app.doctor.reading import Reader
from app.framing.detect import visible_start

_KNOWN_START = re.compile(rb"[<{\[:]|(?:data|event|error|id|retry):", re.IGNORECASE)
# A protocol that only adds another address or key to its parent reads the same.
DISTINCT = [name for name, kind in PROTOCOLS.items() if kind.__base__ not in PROTOCOLS.values()]
# How much of the body a protocol can read.
WHOLE, OUTPUT, NAMES, ERROR, NOTHING = 4, 3, 2, 1, 0


def find_protocol(capture: Capture) -> tuple[str, bool]:
    """A protocol, and whether it fits. If not, the body fails before it shows whose it is."""
    if any(frames_of(capture.body)):
        return next(name for name in DISTINCT if PROTOCOLS[name].framing == "aws-event-stream"), True
    readers = {name: Reader(capture, name) for name in DISTINCT}
    ranks = {name: _rank(reader, len(capture.body)) for name, reader in readers.items()}
    best = max(ranks.values())
    fitting = [name for name in DISTINCT if ranks[name] == best]
    if best > ERROR and len(fitting) > 1:
        raise UnreadableFileError(
            f"several protocols fit it: {', '.join(fitting)}. Which is it? Give --vendor"
        )
    if best > ERROR:
        return fitting[0], True
    # One protocol is not enough, since some take any unknown object for an error.
    if best == ERROR and len(fitting) > 1:
        return fitting[0], False
    if not _KNOWN_START.match(visible_start(capture.body) or b":") and capture.head.status == 200:
        if (encoding := capture.head.headers.get("content-encoding", "identity")) not in ("identity", "gzip"):
            raise UnreadableFileError(f"it is compressed with {encoding}. Save it with `curl --compressed`")
        raise UnreadableFileError(
            f"it is in no known framing: it begins with {capture.body[:40]!r}, which is neither server-sent "
            "events, JSON, an AWS event stream nor a capture"
        )
    if any((event := reader.pipeline.last_event) and event.json for reader in readers.values()):
        raise UnreadableFileError(
            f"it holds JSON, but none of these protocols finds an answer in it: {', '.join(DISTINCT)}. "
            "Give --vendor to see where reading stops"
        )
    return DISTINCT[0], False


def protocols_with_output(capture: Capture) -> list[str]:
    return [name for name in DISTINCT if _rank(Reader(capture, name), len(capture.body)) >= OUTPUT]


def _rank(reader: Reader, size: int) -> int:
    list(reader.read([size]))
    normalizer = reader.pipeline.normalizer
    if normalizer.is_ended:
        return WHOLE
    if normalizer.last_output or normalizer.has_finish:
        return OUTPUT
    if normalizer.start.id or normalizer.start.model:
        return NAMES
    return ERROR if isinstance(reader.error, VendorError) else NOTHING
