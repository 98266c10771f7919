"""One try at one target: its reply goes through the pipeline and, as it comes, to the client."""

from collections.abc import Callable

from adapters.errors import GatewayError
from app.apis.base import Writer
from app.pipeline import Pipeline
from app.relay.exchange import Exchange
from app.relay.watchdog import Watchdog
from app.upstream.body import Cut
from app.upstream.reply import Reply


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

    async def read(self, is_streamed: bool) -> bytes:
        """Returns what the client has not had yet of a whole answer. All that runs for each read is here."""
        reply, pipeline, watchdog = self._reply, self._pipeline, self._watchdog
        answer, client, record = pipeline.answer, self._exchange.client, self._exchange.record
        try:
            try:
                with watchdog:
                    while data := await reply.body.read():
                        before = answer.last_output
                        pipeline.feed(data)
                        watchdog.note_read(has_output=answer.last_output != before)
                        if not before and answer.last_output:
                            record.note_first_output()
                        if answer.is_ended:
                            break
                        if answer.has_finish:
                            watchdog.note_settled(answer.is_settled)
                        if is_streamed and answer.has_output and (frames := self._frames()):
                            await client.write(frames)
                            watchdog.note_written(client.last_frame)
            except (Cut, GatewayError) as reason:
                self._close_early(reason)
            else:
                pipeline.close()
        except GatewayError as error:
            reply.vouch_for(error)
            if is_streamed and answer.has_output:  # Text that was read goes before the error.
                client.unsent += self._frames()
            raise
        finally:
            reply.body.close(answer.is_ended)
            record.note_reply(reply, pipeline)
        return self._frames() if is_streamed else self._whole()

    def _close_early(self, reason: Cut | GatewayError) -> None:
        # After a settled finish or an error status, a timeout only ends the wait for the rest.
        has_said_enough = self._pipeline.answer.is_settled or self._reply.status != 200
        if isinstance(reason, Cut) or (has_said_enough and reason.label.endswith("_timeout")):
            self._pipeline.close(is_clean=False)
        else:
            self._pipeline.flush()
            raise reason

    def _frames(self) -> bytes:
        if self._commit:
            self._commit(self._reply)
            self._commit = None
        return self._writer.write(self._pipeline.take())

    def _whole(self) -> bytes:
        if self._commit:
            self._commit(self._reply)
        return self._writer.whole(self._pipeline.take())
