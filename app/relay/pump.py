"""Moves one reply through the pipeline and into the answer, as it arrives."""

import asyncio
from typing import Any

from adapters.deltas import Delta, Finish
from adapters.errors import GatewayError
from app.errors import LostRaceError, UpstreamTimeoutError
from app.pipeline import Pipeline
from app.relay.answer import Outlet
from app.relay.attempt import Attempt
from app.upstream.body import Cut
from app.upstream.reply import Reply

# One line can hold millions of events, and other streams need their turns.
EVENTS_PER_TURN = 500


class Pump:
    def __init__(self, attempt: Attempt, reply: Reply, pipeline: Pipeline, outlet: Outlet) -> None:
        self._attempt = attempt
        self._deadlines = attempt.deadlines
        self._reply = reply
        self._pipeline = pipeline
        self._outlet = outlet
        self._last_output = 0
        self._has_begun = self._is_client_behind = False
        pipeline.events_per_turn = EVENTS_PER_TURN

    async def run(self) -> None:
        """Returns when the answer is whole. If it raises, the text before the failure has been passed on."""
        normalizer = self._pipeline.answer
        try:
            try:
                with self._attempt.scope:
                    await self._read()
            except GatewayError as reason:
                self._stop_early(reason)
        except GatewayError as error:
            if not isinstance(error, LostRaceError):
                self._pass_on(has_read=False)
            raise
        finally:
            self._reply.body.close(normalizer.is_ended)
        self._pass_on(has_read=False)
        last = self._take_deltas()
        for delta in last:
            if isinstance(delta, Finish):
                delta.word = self._reply.secrets.redact(delta.word)
        self._outlet.put_last(last)

    def facts(self) -> dict[str, Any]:
        """What the reply has shown, for the attempt's result."""
        pipeline, clean = self._pipeline, self._reply.secrets.redact
        normalizer, event = pipeline.answer, pipeline.last_event
        return {
            "answer_id": normalizer.start.id and clean(normalizer.start.id),
            "answered_model": normalizer.start.model and clean(normalizer.start.model),
            "last_event": event and clean(event.kind),
            "finish_reason": normalizer.finish_reason,
            "finish_word": normalizer.finish_word and clean(normalizer.finish_word),
            "usage": normalizer.usage,
            "output_size": normalizer.output_size,
            "repairs": pipeline.repairs.counts,
        }

    async def _read(self) -> None:
        pipeline = self._pipeline
        while not pipeline.answer.is_ended:
            if self._is_client_behind:
                self._deadlines.pause()
                await self._outlet.drain()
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
        if data:
            pipeline.feed(data)
        else:
            pipeline.close()
        return self._pass_on() and not pipeline.backlog

    def _pass_on(self, has_read: bool = True) -> bool:
        """Returns whether more can be read at once."""
        normalizer = self._pipeline.answer
        has_news, self._last_output = normalizer.last_output != self._last_output, normalizer.last_output
        if has_read or has_news:
            self._deadlines.note_read(has_news)
        if not self._has_begun and (normalizer.last_output or normalizer.is_ended):
            self._attempt.note_output()
        if normalizer.is_ended:
            return False
        if normalizer.has_finish:
            self._deadlines.note_settled(normalizer.is_settled)
        if normalizer.has_output and not self._outlet.put(self._take_deltas()):
            self._is_client_behind = True
            return False
        return True

    def _take_deltas(self) -> list[Delta]:
        if not self._has_begun:
            self._has_begun = True
            self._attempt.sign_response()
            start, clean = self._pipeline.answer.start, self._reply.secrets.redact
            start.id, start.model = start.id and clean(start.id), start.model and clean(start.model)
        return self._pipeline.take()

    def _stop_early(self, reason: GatewayError) -> None:
        """Raises the reason, unless the reply had already said all that matters."""
        pipeline = self._pipeline
        if isinstance(reason, LostRaceError):
            raise reason
        if pipeline.answer.is_ended:  # It was cancelled between the last read and this task's waking.
            return
        # After a settled finish or an error status, a timeout only ends the wait for the rest.
        has_said_enough = pipeline.answer.is_settled or self._reply.status != 200
        if not (has_said_enough and isinstance(reason, UpstreamTimeoutError)):
            pipeline.flush()
            raise reason
        pipeline.events_per_turn = None
        pipeline.resume()
        pipeline.close(is_clean=False)
