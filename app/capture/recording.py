"""A body that notes each read as it passes, to become a capture."""

import math
from array import array
from itertools import pairwise
from time import monotonic
from typing import Literal

from adapters.base import Adapter
from adapters.errors import GatewayError, UpstreamError, VendorError
from app.capture.format import Capture, Cause, Ending, Head, Reading
from app.capture.frames import with_new_checksums
from app.capture.headers import safe_headers
from app.errors import InternalError, UpstreamTimeoutError
from app.settings.stream import StreamSettings
from app.upstream.body import Body, Cut
from app.upstream.reply import Reply

BYTES_PER_READ = 16  # Its time and its place.


class Recording(Body):
    def __init__(
        self,
        reply: Reply,
        adapter: Adapter,
        settings: StreamSettings,
        choices: int,
        sent_at: float,
        max_bytes: float = math.inf,
    ) -> None:
        """Takes the place of `reply.body`."""
        self.is_faulty = False
        self._sent_at = sent_at
        self._secrets = reply.secrets
        headers = safe_headers(reply.headers)
        self._head = Head(
            vendor=adapter.reads_as,
            status=reply.status,
            headers={name: self._secrets.redact(value, len(value)) for name, value in headers.items()},
            at=self._now(),
            reading=Reading.of(choices, settings, adapter.endpoint.options),
        )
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

    def finish(self, error: GatewayError | None, repairs: dict[str, int]) -> None:
        """A client that leaves, or a shutdown, is no fault of the stream."""
        self.is_faulty = bool(repairs) or isinstance(error, UpstreamError | InternalError)
        cause = self._cause_of(error) if error and not isinstance(error, InternalError) else None
        if self._is_partial:
            self._ending = Ending("partial", self._now(), cause, dict(repairs))
        else:
            self._ending = Ending(self._end, self._now(), cause)

    def capture(self) -> Capture:
        """After `finish`. It may take long, and may run in another thread."""
        body = bytes(self._held)
        if (masked := self._secrets.mask(body)) != body:
            body = with_new_checksums(body, masked)
        reads = zip(self._times, pairwise(self._cuts), strict=True)
        return Capture(self._head, [(at, body[start:end]) for at, (start, end) in reads], self._ending)

    def _cause_of(self, error: GatewayError) -> Cause | None:
        """None for an error that reading the capture will bring about again."""
        is_from_outside = isinstance(error, UpstreamTimeoutError) or not isinstance(error, UpstreamError)
        is_judged_by_request = isinstance(error, UpstreamError) and error.blames_model
        if not (is_from_outside or is_judged_by_request or self._is_partial or self._is_unreadable):
            return None
        is_vendors = isinstance(error, VendorError)  # Its message may quote the prompt.
        return Cause(error.label, "the upstream sent an error" if is_vendors else error.message)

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
