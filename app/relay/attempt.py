"""One try at one target: its reply goes through the pipeline and, as it comes, to the client."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adapters.errors import GatewayError
from app.apis.base import Writer
from app.pipeline import Pipeline
from app.relay.exchange import Exchange
from app.relay.watchdog import Watchdog
from app.upstream.body import Cut
from app.upstream.reply import Reply

# One line can hold millions of events, and other streams need their turns.
EVENTS_PER_TURN = 500


class Attempt:
    def __init__(
        self,
        reply: Reply,
        pipeline: Pipeline,
        exchange: Exchange,
        watchdog: Watchdog,
        writer: Writer,
        commit: Callable[[Reply], None],
    ) -> None:
        """`commit` is called before any of this reply goes to the client."""
        self._reply = reply
        self._pipeline = pipeline
        self._exchange = exchange
        self._watchdog = watchdog
        self._writer = writer
        self._commit: Callable[[Reply], None] | None = commit
        pipeline.events_per_turn = EVENTS_PER_TURN

    async def read(self, is_streamed: bool) -> bytes:
        """Returns what the client has not had yet of a whole answer. All that runs for each read is here."""
        body, pipeline, watchdog = self._reply.body, self._pipeline, self._watchdog
        answer, client = pipeline.answer, self._exchange.client
        with self._ending(is_streamed), watchdog:
            while True:
                before = answer.last_output
                try:
                    if pipeline.backlog:
                        await asyncio.sleep(0)
                        pipeline.resume()
                    elif data := await body.read():
                        pipeline.feed(data)
                    else:
                        pipeline.close()
                except Cut:
                    pipeline.close(is_clean=False)
                watchdog.note_read(answer.last_output != before)
                if not before and answer.last_output:
                    self._exchange.record.note_first_output()
                if answer.is_ended:
                    break
                if answer.has_finish:
                    watchdog.note_settled(answer.is_settled)
                if is_streamed and answer.has_output and (frames := self._frames()):
                    await client.write(frames)
                    watchdog.note_written(client.last_frame)
        return self._frames() if is_streamed else self._whole()

    @contextmanager
    def _ending(self, is_streamed: bool) -> Iterator[None]:
        reply, answer = self._reply, self._pipeline.answer
        try:
            try:
                yield
            except GatewayError as reason:
                self._close_early(reason)
        except GatewayError as error:
            reply.vouch_for(error)
            if is_streamed and answer.has_output:  # Text that was read goes before the error.
                self._exchange.client.unsent += self._frames()
            raise
        finally:
            reply.body.close(answer.is_ended)
            self._exchange.record.note_reply(reply, self._pipeline)

    def _close_early(self, reason: GatewayError) -> None:
        pipeline = self._pipeline
        # After a settled finish or an error status, a timeout only ends the wait for the rest.
        has_said_enough = pipeline.answer.is_settled or self._reply.status != 200
        if not (has_said_enough and reason.label.endswith("_timeout")):
            pipeline.flush()
            raise reason
        pipeline.events_per_turn = None
        pipeline.resume()
        pipeline.close(is_clean=False)

    def _frames(self) -> bytes:
        if self._commit:
            self._commit(self._reply)
            self._commit = None
        return self._writer.write(self._pipeline.take())

    def _whole(self) -> bytes:
        if self._commit:
            self._commit(self._reply)
        return self._writer.whole(self._pipeline.take())
