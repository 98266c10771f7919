"""Runs a capture through the server's own pipeline."""

from collections.abc import Iterable, Iterator, Sequence

from adapters.catalog.options import Options
from adapters.deltas import Delta
from adapters.errors import GatewayError, upstream_error
from adapters.registry import create_adapter
from adapters.request import Api
from app.capture.format import Capture
from app.pipeline import Pipeline
from app.settings.stream import StreamSettings
from app.stages.base import Context, Stage

NO_ADDRESS = "http://capture.invalid"  # An adapter wants one, but nothing is sent.


class Reader:
    def __init__(
        self, capture: Capture, vendor: str, api: Api = "chat", last_stages: Sequence[Stage[Delta]] = ()
    ) -> None:
        reading = capture.head.reading
        adapter = create_adapter(vendor, NO_ADDRESS, reading.settings(Options))
        settings = reading.settings(StreamSettings)
        context = Context(
            adapter=adapter, settings=settings, api=api, choices=reading.choices, last_stages=last_stages
        )
        self.pipeline = Pipeline(context, capture.head.status)
        self.error: GatewayError | None = None
        self.piece = range(0)  # The offsets of the bytes that were fed last. Empty at the body's end.
        self._capture = capture

    def read(self, cuts: Iterable[int]) -> Iterator[list[Delta]]:
        """Yields what each piece gives, and then what the ending does. Any `cuts` give the same in all."""
        pipeline, body = self.pipeline, self._capture.body
        try:
            for cut in cuts:
                self.piece = range(self.piece.stop, cut)
                pipeline.feed(body[self.piece.start : cut])
                yield pipeline.take()
                if pipeline.is_ended:
                    return
            self.piece = range(len(body), len(body))
            self._end()
        except GatewayError as error:
            self.error = error
            pipeline.break_off()
        yield pipeline.take()

    def _end(self) -> None:
        ending = self._capture.ending
        if ending.cause:
            status = 504 if ending.cause.code.endswith("_timeout") else 502
            raise upstream_error(ending.cause.code, ending.cause.message, status=status)
        if ending.end != "partial":
            self.pipeline.close(is_clean=ending.end == "clean")
