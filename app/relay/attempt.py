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
        is_streamed: bool,
        commit: Callable[[Reply], None],
    ) -> None:
        """`commit` is called before any of this reply goes to the client."""
        self._reply = reply
        self._pipeline = pipeline
        self._exchange = exchange
        self._watchdog = watchdog
        self._writer = writer
        self._is_streamed = is_streamed
        self._last_output = 0
        self._commit: Callable[[Reply], None] | None = commit
        pipeline.events_per_turn = EVENTS_PER_TURN

    async def read(self) -> bytes:
        """Returns what the client has not had yet of a whole answer."""
        pipeline, client = self._pipeline, self._exchange.client
        with self._ending(), self._watchdog:
            while not pipeline.answer.is_ended:
                if client.unsent:
                    await client.write(b"")
                    self._watchdog.note_written(client.last_frame)
                elif pipeline.backlog:
                    await asyncio.sleep(0)
                    pipeline.resume()
                    self._pass_on()
                else:
                    try:
                        await self._reply.body.pour(self._take)
                    except Cut:
                        pipeline.close(is_clean=False)
        return self._frames() if self._is_streamed else self._whole()

    def _take(self, data: bytes) -> bool:
        """All that runs for a read. Returns whether the next can follow with no turn of the loop above."""
        if data:
            self._pipeline.feed(data)
        else:
            self._pipeline.close()
        return self._pass_on() and not self._pipeline.backlog

    def _pass_on(self) -> bool:
        answer, watchdog = self._pipeline.answer, self._watchdog
        before, self._last_output = self._last_output, answer.last_output
        watchdog.note_read(answer.last_output != before)
        if not before and answer.last_output:
            self._exchange.record.note_first_output()
        if answer.is_ended:
            return False
        if answer.has_finish:
            watchdog.note_settled(answer.is_settled)
        if self._is_streamed and answer.has_output and (frames := self._frames()):
            return self._exchange.client.write_now(frames)
        return True

    @contextmanager
    def _ending(self) -> Iterator[None]:
        reply, answer = self._reply, self._pipeline.answer
        try:
            try:
                yield
            except GatewayError as reason:
                self._close_early(reason)
        except GatewayError as error:
            reply.vouch_for(error)
            if self._is_streamed and answer.has_output:  # Text that was read goes before the error.
                self._exchange.client.unsent += self._frames()
            raise
        finally:
            reply.body.close(answer.is_ended)
            self._exchange.record.note_reply(reply, self._pipeline)

    def _close_early(self, reason: GatewayError) -> None:
        pipeline = self._pipeline
        if pipeline.answer.is_ended:  # The interruption came between the last read and this task's waking.
            return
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
