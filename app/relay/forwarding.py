"""The job of sending a request on as it is, for a route that is not translated."""

import asyncio
from collections.abc import Iterator

from adapters.errors import GatewayError
from app.apis.base import OPENAI
from app.apis.forwarded.answer import Answer
from app.apis.forwarded.reply import ReplyReader
from app.apis.forwarded.request import ForwardedRequest
from app.errors import UpstreamTimeoutError
from app.offload import LARGE_BODY_BYTES, offload_if
from app.relay.attempt import Attempt
from app.relay.job import Exchange, Job
from app.relay.keepalive import KeepAlive
from app.relay.reading import EVENTS_PER_TURN
from app.repairs import Repairs
from app.upstream.body import Cut
from app.upstream.reply import Reply


class Forwarding(Job):
    def __init__(self, exchange: Exchange, request: ForwardedRequest) -> None:
        super().__init__(exchange)
        self._request: ForwardedRequest | None = request
        self._expected = request.expected
        self._stream = KeepAlive(exchange.sink, b": keepalive\n\n")
        self._content_types: dict[int, str] = {}  # By attempt.

    async def run(self, attempt: Attempt) -> None:
        settings = attempt.target.upstream.stream
        if self._expected.is_streamed:
            self._stream.start(settings)
        with attempt.scope:
            reply = await self._send(attempt)
        answer = Answer(self._expected, Repairs(settings.strict), reply.secrets)
        try:
            await self._read(attempt, reply, answer)
        except GatewayError:
            self._pass_on(attempt, answer)  # What came before the failure.
            raise
        finally:
            reply.body.close(answer.is_ended)
            attempt.facts |= answer.facts()
        attempt.body, self._content_types[attempt.number] = answer.take(), answer.content_type

    async def finish(self, attempt: Attempt) -> None:
        sink = self.exchange.sink
        self._stream.stop()
        self._release_prompt()
        if self._expected.is_streamed or sink.is_streaming:
            await sink.end(attempt.body)
        else:
            await sink.respond(attempt.body, content_type=self._content_types[attempt.number])

    async def fail(self, error: GatewayError) -> None:
        """Audio has no place for an error. Its response is left unended, which breaks the connection."""
        sink = self.exchange.sink
        self._stream.stop()
        if self._expected.is_streamed and sink.is_streaming:
            await sink.end(b"data: %b\n\n" % OPENAI.error(error.for_last_frame())[1])
        elif sink.status is None:
            await sink.refuse(error)

    async def _send(self, attempt: Attempt) -> Reply:
        assert self._request
        adapter, model = attempt.target.upstream.adapter, attempt.target.model
        is_large = self.exchange.body.is_large()
        return await attempt.send(await offload_if(is_large, self._request.outgoing, adapter, model))

    async def _read(self, attempt: Attempt, reply: Reply, answer: Answer) -> None:
        reader = ReplyReader(answer, reply.status, reply.content_type or "", attempt.target.upstream.stream)
        try:
            with attempt.scope:
                while not answer.is_ended:
                    await self._read_once(attempt, reply, reader, answer)
        except UpstreamTimeoutError:
            # After a whole answer or an error status, a timeout only ends the wait for the rest.
            if not (answer.is_settled or reply.status != 200):
                raise
            _exhaust(reader.read(b"", is_clean=False))

    async def _read_once(self, attempt: Attempt, reply: Reply, reader: ReplyReader, answer: Answer) -> None:
        deadlines, outputs = attempt.deadlines, answer.outputs
        try:
            data, is_clean = await reply.body.read(), True
        except Cut:
            data, is_clean = b"", False
        if data or attempt.is_committed:
            for count, _ in enumerate(reader.read(data, is_clean), 1):
                if count % EVENTS_PER_TURN == 0:
                    await asyncio.sleep(0)
        else:  # A whole body is checked at its end, and an image's is large.
            await offload_if(reader.size > LARGE_BODY_BYTES, _exhaust, reader.read(data, is_clean))
        deadlines.note_read(has_output=answer.outputs > outputs)
        deadlines.note_settled(answer.is_settled)
        if not answer.is_ended and not self._pass_on(attempt, answer):
            deadlines.pause()
            await self._stream.drain()
            deadlines.resume()

    def _pass_on(self, attempt: Attempt, answer: Answer) -> bool:
        """Sends what is ready, and returns False if the client is behind.

        The last bytes go with the response's end.
        """
        if not (answer.outputs and answer.ready) or answer.is_ended:
            return True
        attempt.note_output()
        if not attempt.has_won or attempt.target.upstream.stream.hold == "answer":
            return True
        if not attempt.is_committed:
            attempt.is_committed = True
            attempt.sign_response()
            if not self._expected.is_streamed:
                self.exchange.sink.stream_type = answer.content_type
            self._release_prompt()
        return self._stream.write(answer.take())

    def _release_prompt(self) -> None:
        self._request = None
        self.exchange.body.release()


def _exhaust(steps: Iterator[object]) -> None:
    for _ in steps:
        pass
