"""A body that notes each read as it passes, to become a capture."""

import math
import re
from array import array
from collections.abc import Iterable
from itertools import pairwise
from time import monotonic
from typing import Literal

from adapters.errors import GatewayError, UpstreamError, VendorError
from app.capture.format import Capture, Cause, Ending, Head, Reading
from app.capture.frames import mend_checksums
from app.capture.headers import safe_headers
from app.upstream.body import Body, Cut
from app.upstream.reply import MIN_SECRET_LENGTH, Reply

BYTES_PER_READ = 16  # Its time and its place.


class Recording(Body):
    def __init__(
        self, reply: Reply, vendor: str, reading: Reading, sent_at: float, max_bytes: float = math.inf
    ) -> None:
        """Takes the place of `reply.body`."""
        self._sent_at = sent_at
        headers = safe_headers({name: reply.without_secrets(value) for name, value in reply.headers.items()})
        self._head = Head(
            vendor=vendor, status=reply.status, headers=headers, at=self._now(), reading=reading
        )
        self._secrets = reply.secrets
        self._body, reply.body = reply.body, self
        self._held, self._times, self._cuts = bytearray(), array("d"), array("Q", [0])
        self._room = max_bytes
        self._is_partial = False
        self._end: Literal["clean", "cut", "stopped"] = "stopped"
        self._is_unreadable = False
        self._ending = Ending("stopped")

    async def read(self) -> bytes:
        try:
            data = await self._body.read()
        except Cut:
            self._end = "cut"
            raise
        except GatewayError:
            self._is_unreadable = True
            raise
        if not data:
            self._end = "clean"
        elif not self._is_partial:
            self._hold(data)
        return data

    def close(self, is_finished: bool = False) -> None:
        self._body.close(is_finished)

    def cause_of(self, error: GatewayError) -> Cause | None:
        """None for an error that reading the capture will bring about again."""
        is_from_outside = not isinstance(error, UpstreamError) or error.label.endswith("_timeout")
        if not (is_from_outside or self._is_partial or self._is_unreadable):
            return None
        is_vendors = isinstance(error, VendorError)  # Its message may quote the prompt.
        return Cause(error.label, "the upstream sent an error" if is_vendors else error.message)

    def finish(self, cause: Cause | None, repairs: dict[str, int]) -> None:
        if self._is_partial:
            self._ending = Ending("partial", self._now(), cause, dict(repairs))
        else:
            self._ending = Ending(self._end, self._now(), cause)

    def capture(self) -> Capture:
        """After `finish`. It may take long, and may run in another thread."""
        body = _without_secrets(bytes(self._held), self._secrets)
        reads = zip(self._times, pairwise(self._cuts), strict=True)
        return Capture(self._head, [(at, body[start:end]) for at, (start, end) in reads], self._ending)

    def _hold(self, data: bytes) -> None:
        self._room -= BYTES_PER_READ + len(data)
        if self._room < 0:
            self._is_partial, data = True, data[: int(self._room)]
        if data:
            self._held += data
            self._times.append(self._now())
            self._cuts.append(len(self._held))

    def _now(self) -> float:
        return round(monotonic() - self._sent_at, 6)


def _without_secrets(body: bytes, secrets: Iterable[str]) -> bytes:
    """An upstream may echo a key, with any of its characters escaped, and the body may end inside it."""
    masked = body
    for secret in secrets:
        spellings = (rf"(?:\\*{re.escape(c)}|(?i:\\+u{ord(c):04x}|%{ord(c):02x}))" for c in secret[1:])
        pattern = re.escape(secret[0]) + "".join(spellings)
        masked = re.sub(pattern.encode(), lambda found: b"*" * len(found[0]), masked)
        starts = (secret[:length].encode() for length in range(len(secret), MIN_SECRET_LENGTH - 1, -1))
        if start := next(filter(masked.endswith, starts), None):
            masked = masked.removesuffix(start) + b"*" * len(start)
    return body if masked == body else mend_checksums(body, masked)
