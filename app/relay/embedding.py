"""The job of getting the vectors for one request. All are from one target: two models' do not compare."""

import asyncio
from collections import defaultdict

from msgspec.structs import replace

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.deltas import Usage
from adapters.errors import upstream_error
from app.apis.embeddings import Batch, EmbeddingWriter
from app.relay.attempt import Attempt
from app.relay.deadlines import Deadlines
from app.relay.exchange import Exchange
from app.relay.job import Job
from app.results import AttemptResult
from app.routing.route import Route, Target
from app.upstream.body import Body
from app.upstream.documents import read_document

BATCHES_AT_ONCE = 4


class Embedding(Job):
    def __init__(
        self, exchange: Exchange, request: EmbeddingRequest, writer: EmbeddingWriter, route: Route
    ) -> None:
        super().__init__(exchange)
        self._request = request
        self._writer = writer
        self._route = route
        # A retry asks only for the batches that are missing: the others have been paid for.
        self._done: dict[Target, dict[int, Batch]] = defaultdict(dict)

    async def run(self, attempt: Attempt) -> AttemptResult:
        target, error = attempt.target, None
        done = self._done[target]
        done_before = set(done)
        try:
            with attempt.scope:
                await self._fetch_missing(attempt, self._outgoing(target), done)
            batches = [done[at] for at in range(len(done))]
            tokens = sum(batch.prompt_tokens or 0 for batch in batches)
            self.body = self._writer.whole(batches, target.model, tokens)
            attempt.note_output()
            attempt.sign_response()
        except Exception as failure:
            error = attempt.error_for(failure)
        counts = [count for at in done.keys() - done_before if (count := done[at].prompt_tokens) is not None]
        usage = Usage(sum(counts), 0) if counts else None
        return attempt.end(error, answered_model=None if error else target.model, usage=usage)

    def _outgoing(self, target: Target) -> list[UpstreamRequest]:
        request, adapter = self._request, target.upstream.adapter
        if request.vendor_params and target.upstream.settings.vendor != self._route.vendor:
            batches = adapter.embedding_requests(replace(request, vendor_params={}), target.model)
            return [replace(batch, dropped=[*batch.dropped, "vendor_params"]) for batch in batches]
        return adapter.embedding_requests(request, target.model)

    async def _fetch_missing(
        self, attempt: Attempt, outgoing: list[UpstreamRequest], done: dict[int, Batch]
    ) -> None:
        missing = ((at, request) for at, request in enumerate(outgoing) if at not in done)
        meter = Meter(attempt.deadlines, attempt.target.upstream.stream.max_response_bytes)

        async def work() -> None:
            for at, request in missing:
                done[at] = await self._fetch(attempt, request, meter)

        workers = [asyncio.create_task(work()) for _ in outgoing[:BATCHES_AT_ONCE]]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()

    async def _fetch(self, attempt: Attempt, request: UpstreamRequest, meter: "Meter") -> Batch:
        adapter = attempt.target.upstream.adapter
        reply = await attempt.send(request)
        reply.body = Metered(reply.body, meter)
        batch = await read_document(
            reply, meter.limit, lambda payload: self._writer.batch(adapter.read_embeddings(payload))
        )
        attempt.deadlines.note_read(has_output=True)
        return batch


class Meter:
    """The replies of one attempt share its deadlines and its limit of size."""

    def __init__(self, deadlines: Deadlines, limit: int) -> None:
        self.limit = self._room = limit
        self._deadlines = deadlines

    def note(self, data: bytes) -> bytes:
        self._deadlines.note_read()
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
