"""Gets the vectors for one request. All are from one target: two models' vectors do not compare."""

import asyncio
from collections import defaultdict

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.deltas import Usage
from adapters.errors import upstream_error
from app.apis.embeddings import Batch, EmbeddingWriter
from app.relay.exchange import Exchange
from app.relay.retries import Plan
from app.relay.routing import Target
from app.relay.watchdog import Watchdog
from app.upstream.body import Body
from app.upstream.documents import read_document
from app.upstream.reply import Reply
from app.upstream.upstream import Upstream

BATCHES_AT_ONCE = 4


class Embedding:
    def __init__(
        self, exchange: Exchange, request: EmbeddingRequest, writer: EmbeddingWriter, targets: list[Target]
    ) -> None:
        self._exchange = exchange
        self._request = request
        self._writer = writer
        self._watchdog = Watchdog(exchange.client, exchange.record, targets[0].upstream.stream)
        self._plan = Plan(targets, exchange, self._watchdog)
        # A retry asks only for the batches that are missing: the others have been paid for.
        self._done: dict[Target, dict[int, Batch]] = defaultdict(dict)
        self._last_reply: dict[Target, Reply] = {}

    async def run(self) -> None:
        await self._exchange.supervise(lambda: self._plan.run(self._try), self._watchdog)

    async def _try(self, target: Target) -> bytes:
        outgoing = target.upstream.adapter.embedding_requests(self._request, target.model)
        self._exchange.note_dropped(outgoing[0].dropped)
        done = self._done[target]
        missing = ((at, request) for at, request in enumerate(outgoing) if at not in done)
        meter = Meter(self._watchdog, target.upstream.stream.max_response_bytes)

        async def work() -> None:
            for at, request in missing:
                done[at], self._last_reply[target] = await self._ask(target.upstream, request, meter)

        with self._watchdog:
            workers = [asyncio.create_task(work()) for _ in outgoing[:BATCHES_AT_ONCE]]
            try:
                await asyncio.gather(*workers)
            finally:
                for worker in workers:
                    worker.cancel()
        return self._answer(target, [done[at] for at in range(len(outgoing))])

    async def _ask(self, upstream: Upstream, request: UpstreamRequest, meter: "Meter") -> tuple[Batch, Reply]:
        reply = await upstream.send(request, self._exchange.caller)
        self._watchdog.note_read()
        self._exchange.record.note_reply(reply)
        reply.body = Metered(reply.body, meter)
        batch = await read_document(
            reply, meter.limit, lambda payload: self._writer.batch(upstream.adapter.read_embeddings(payload))
        )
        self._watchdog.note_read(has_output=True)
        return batch, reply

    def _answer(self, target: Target, batches: list[Batch]) -> bytes:
        counts = [batch.prompt_tokens for batch in batches if batch.prompt_tokens is not None]
        body = self._writer.whole(batches, target.model, sum(counts))
        record = self._exchange.record
        record.answered_model, record.usage = target.model, Usage(sum(counts), 0) if counts else None
        self._plan.commit(self._last_reply[target])
        return body


class Meter:
    """The replies of one attempt share its clocks and its limit of size."""

    def __init__(self, watchdog: Watchdog, limit: int) -> None:
        self.limit = self._room = limit
        self._watchdog = watchdog

    def note(self, data: bytes) -> bytes:
        self._watchdog.note_read()
        self._room -= len(data)
        if self._room < 0:
            raise upstream_error(
                "upstream_response_too_large", f"the reply is larger than {self.limit} bytes"
            )
        return data


class Metered(Body):
    def __init__(self, body: Body, meter: Meter) -> None:
        self._body = body
        self._meter = meter

    async def read(self) -> bytes:
        return self._meter.note(await self._body.read())

    def close(self, is_finished: bool = False) -> None:
        self._body.close(is_finished)
