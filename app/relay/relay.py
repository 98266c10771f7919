"""Carries one answer to the client, from the first of its targets that gives one."""

from time import monotonic

from adapters.request import Request
from app.apis.base import Writer
from app.capture.format import Reading
from app.capture.keeper import offered
from app.capture.recording import Recording
from app.pipeline import Pipeline
from app.relay.attempt import Attempt
from app.relay.exchange import Exchange
from app.relay.retries import Plan
from app.relay.routing import Target
from app.relay.watchdog import Watchdog
from app.upstream.reply import Reply


class Relay:
    def __init__(self, exchange: Exchange, request: Request, writer: Writer, targets: list[Target]) -> None:
        self._exchange = exchange
        self._request: Request | None = request
        self._is_streamed = request.stream
        self._choices: int = request.params.get("n", 1)
        self._writer = writer
        self._stream_writer = writer if request.stream else None
        settings = targets[0].upstream.stream
        self._watchdog = Watchdog(exchange.client, exchange.record, settings, self._stream_writer)
        self._plan = Plan(targets, exchange, self._watchdog)

    async def run(self) -> None:
        await self._exchange.supervise(lambda: self._plan.run(self._try), self._watchdog, self._stream_writer)

    async def _try(self, target: Target) -> bytes:
        upstream, exchange, sent_at = target.upstream, self._exchange, monotonic()
        reply = await self._ask(target)
        seed = exchange.record.id[-16:]
        pipeline = Pipeline(upstream.adapter, upstream.stream, reply.status, seed=seed, choices=self._choices)
        attempt = Attempt(
            reply, pipeline, exchange, self._watchdog, self._writer, self._is_streamed, self._commit
        )
        if not (keeper := upstream.keeper):
            return await attempt.read()
        reading = Reading.of(self._choices, upstream.stream, upstream.adapter.endpoint.options)
        recording = Recording(reply, upstream.settings.vendor, reading, sent_at, keeper.max_bytes)
        with offered(recording, keeper, pipeline.repairs, exchange.record):
            return await attempt.read()

    async def _ask(self, target: Target) -> Reply:
        assert self._request
        upstream, exchange = target.upstream, self._exchange
        outgoing = upstream.adapter.chat_request(self._request, target.model)
        exchange.note_dropped(outgoing.dropped)
        with self._watchdog:
            reply = await upstream.send(outgoing, exchange.caller)
        self._watchdog.note_read()
        return reply

    def _commit(self, reply: Reply) -> None:
        self._plan.commit(reply)
        self._request = None  # It will not be sent again, and a long stream should not hold a long prompt.
