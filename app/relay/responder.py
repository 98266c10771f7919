"""The last step of a generation: deltas become the frames of a stream, or one body, and go to the sink."""

from collections.abc import Sequence

from adapters.deltas import Delta
from adapters.errors import GatewayError
from app.apis.base import Writer
from app.relay.keepalive import KeepAlive
from app.relay.sink import Sink
from app.settings.stream import StreamSettings


class Responder:
    __slots__ = ("_sink", "_stream", "is_streamed", "writer")

    def __init__(self, writer: Writer, sink: Sink, is_streamed: bool) -> None:
        self.is_streamed = is_streamed
        self.writer = writer
        self._sink = sink
        self._stream = KeepAlive(sink, writer.keepalive, writer.heartbeat)
        sink.stream_type = writer.content_type

    def keep_alive(self, settings: StreamSettings) -> None:
        if self.is_streamed:
            self._stream.start(settings)

    def begin_early(self) -> None:
        self._stream.begin_early()

    def write(self, deltas: Sequence[Delta]) -> bool:
        """For a stream. Returns False if the client is behind, and the caller then awaits `drain`."""
        frames = self.writer.write(deltas)
        return not frames or self._stream.write(frames)

    async def drain(self) -> None:
        await self._stream.drain()

    async def finish(self, deltas: Sequence[Delta]) -> None:
        """With all the deltas that have not been written."""
        self._stream.stop()
        self._sink.commit()
        deltas = await self.writer.before_end(deltas)
        if self.is_streamed:
            await self._sink.end(self.writer.write(deltas))
        else:
            await self._sink.respond(self.writer.whole(deltas))

    async def fail(self, error: GatewayError) -> None:
        self._stream.stop()
        if self._sink.is_streaming:
            await self._sink.end(self.writer.fail(error))
        else:
            await self._sink.refuse(error)
