"""Feeds one reply to its pipeline as the bytes arrive, and no faster than the client takes the output."""

import asyncio
from collections.abc import Callable

from adapters.errors import GatewayError
from app.errors import LostRaceError, UpstreamTimeoutError
from app.pipeline import Pipeline
from app.relay.attempt import Attempt
from app.relay.responder import Responder
from app.upstream.body import Cut
from app.upstream.reply import Reply

# One line can hold millions of events, and other streams need their turns.
EVENTS_PER_TURN = 500


class Reading:
    def __init__(
        self,
        attempt: Attempt,
        reply: Reply,
        pipeline: Pipeline,
        responder: Responder | None,
        on_commit: Callable[[Attempt], None],
    ) -> None:
        """With no `responder`, the output stays in the pipeline. `on_commit` precedes the first write."""
        self._attempt = attempt
        self._deadlines = attempt.deadlines
        self._reply = reply
        self._pipeline = pipeline
        self._responder = responder
        self._on_commit = on_commit
        self._last_output = 0
        self._is_writing = self._is_client_behind = False
        self._fault: Exception | None = None
        pipeline.events_per_turn = EVENTS_PER_TURN

    async def run(self) -> None:
        """Returns when the answer is whole. If it raises, the text before the failure has been passed on."""
        try:
            try:
                with self._attempt.scope:
                    await self._read()
            except GatewayError as reason:
                self._stop_early(reason)
        except LostRaceError:
            raise
        except GatewayError:
            self._pipeline.break_off()
            self._pass_on(has_read=False)
            raise
        finally:
            self._fault = None  # Its traceback leads back here, and would close a reference cycle.
            self._reply.body.close(self._pipeline.is_ended)
        self._pass_on(has_read=False)

    async def _read(self) -> None:
        pipeline = self._pipeline
        while not pipeline.is_ended:
            if self._is_client_behind and self._responder:
                self._deadlines.pause()
                await self._responder.drain()
                self._deadlines.resume()
                self._is_client_behind = False
            elif pipeline.backlog:
                await asyncio.sleep(0)
                pipeline.resume()
                self._pass_on()
            else:
                try:
                    await self._reply.body.pour(self._on_read)
                except Cut:
                    pipeline.close(is_clean=False)

    def _on_read(self, data: bytes) -> bool:
        """Mostly called from the socket's callback. Returns whether `_read` can stay asleep."""
        pipeline = self._pipeline
        try:
            if data:
                pipeline.feed(data)
            else:
                pipeline.close()
            return self._pass_on() and not pipeline.backlog
        except Exception as fault:
            self._fault = fault  # If `_read` is cancelled before it wakes, it gets only the cancellation.
            raise

    def _pass_on(self, has_read: bool = True) -> bool:
        """Returns whether more can be read at once."""
        pipeline, normalizer = self._pipeline, self._pipeline.normalizer
        has_news, self._last_output = normalizer.last_output != self._last_output, normalizer.last_output
        if has_read or has_news:
            self._deadlines.note_read(has_news)
        if not self._is_writing and normalizer.last_output:
            self._begin_writing()
        if pipeline.is_ended:  # The last deltas leave with the response's end.
            return False
        if normalizer.has_finish:
            self._deadlines.note_settled(normalizer.is_settled)
        if self._is_writing and self._responder and not self._responder.write(pipeline.take()):
            self._is_client_behind = True
            return False
        return True

    def _begin_writing(self) -> None:
        """Output that a stage holds back wins the race, but only output that is sent commits the answer."""
        attempt, pipeline = self._attempt, self._pipeline
        attempt.note_output()
        if attempt.has_won and self._responder and pipeline.has_output and not pipeline.is_ended:
            self._is_writing = True
            self._on_commit(attempt)

    def _stop_early(self, reason: GatewayError) -> None:
        """Raises the reason, unless the reply had already said all that matters."""
        pipeline = self._pipeline
        if isinstance(reason, LostRaceError):
            raise reason
        if self._fault:
            raise self._fault
        if pipeline.is_ended:  # It was cancelled between the last read and this task's waking.
            return
        # After a settled finish or an error status, a timeout only ends the wait for the rest.
        has_said_enough = pipeline.normalizer.is_settled or self._reply.status != 200
        if not (has_said_enough and isinstance(reason, UpstreamTimeoutError)):
            raise reason
        pipeline.events_per_turn = None
        pipeline.resume()
        pipeline.close(is_clean=False)
