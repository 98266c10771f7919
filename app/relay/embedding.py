"""The job of getting the vectors for one request. All are from one target: two models' do not compare."""

import asyncio
from collections import defaultdict

from adapters.base import EmbeddingRequest, UpstreamRequest
from adapters.billing import bill_for_tokens
from adapters.deltas import Usage
from adapters.errors import GatewayError, too_large
from adapters.json_values import encode
from app.apis.embeddings import Batch, EmbeddingWriter
from app.offload import offload_if
from app.relay.attempt import Attempt
from app.relay.commands import MendableRefusal
from app.relay.deadlines import Deadlines
from app.relay.job import Exchange, Job
from app.relay.mend_memory import MendMemory
from app.relay.translation import Translation
from app.routing.route import Route, Target
from app.upstream.body import Body
from app.upstream.documents import read_document
from app.upstream.reply import Reply

BATCHES_AT_ONCE = 4
# Some vendors take a request's settings once for each input, so a small request could become a huge one.
MAX_REPEATED_BYTES = 8 * 2**20


class Embedding(Job):
    def __init__(
        self,
        exchange: Exchange,
        request: EmbeddingRequest,
        writer: EmbeddingWriter,
        route: Route,
        mends: MendMemory,
    ) -> None:
        """Raises a 413."""
        super().__init__(exchange)
        _check_repeated_size(request)
        self._request = request
        self._writer = writer
        self._route = route
        self._mends = mends
        # A retry asks only for the batches that are missing: the others have been paid for.
        self._done: dict[Target, dict[int, Batch]] = defaultdict(dict)

    async def run(self, attempt: Attempt) -> None:
        target, done = attempt.target, self._done[attempt.target]
        done_before = set(done)
        translation = Translation(
            self._request, self._route, attempt.start, self.exchange.caller, self._mends
        )
        try:
            with attempt.scope:
                outgoing = await offload_if(self.exchange.body.is_large(), _outgoing, translation, target)
                await self._fetch_missing(attempt, translation, outgoing)
        finally:
            _note_facts(attempt, [done[at] for at in done.keys() - done_before])
        translation.confirm()
        batches = [done[at] for at in range(len(done))]
        tokens = sum(batch.prompt_tokens or 0 for batch in batches)
        attempt.body = self._writer.whole(batches, target.model, tokens)
        attempt.facts.setdefault("answered_model", target.model)

    async def _fetch_missing(
        self, attempt: Attempt, translation: Translation[EmbeddingRequest], outgoing: list[UpstreamRequest]
    ) -> None:
        done = self._done[attempt.target]
        missing = ((at, request) for at, request in enumerate(outgoing) if at not in done)
        meter = Meter(attempt.deadlines, attempt.target.upstream.stream.max_response_bytes)
        failures: list[tuple[Reply | None, MendableRefusal | None]] = []

        async def work() -> None:
            for at, request in missing:
                reply = None
                try:
                    reply = await attempt.send(request)
                    done[at] = await self._read(attempt, reply, meter)
                except GatewayError as error:
                    failures.append((reply, translation.refusal(error, request)))
                    raise

        workers = [asyncio.create_task(work()) for _ in outgoing[:BATCHES_AT_ONCE]]
        try:
            await asyncio.gather(*workers)
        finally:
            for worker in workers:
                worker.cancel()
            if failures:  # The first one is the attempt's error, whichever reply came last.
                attempt.reply, attempt.refusal = failures[0]

    async def _read(self, attempt: Attempt, reply: Reply, meter: "Meter") -> Batch:
        adapter = attempt.target.upstream.adapter
        reply.body = Metered(reply.body, meter)
        batch = await read_document(
            reply, meter.limit, lambda payload: self._writer.batch(adapter.read_embeddings(payload))
        )
        attempt.deadlines.note_read(has_output=True)
        return batch


def _check_repeated_size(request: EmbeddingRequest) -> None:
    size, count = len(encode([request.params, request.vendor_params])), len(request.inputs)
    if size * (count - 1) > MAX_REPEATED_BYTES:
        message = (
            f"`vendor_params` and the fields beside `input` take {size} bytes. Repeated for {count} inputs, "
            f"that is over the limit of {MAX_REPEATED_BYTES}. Send fewer inputs."
        )
        raise GatewayError(413, "request_too_large", message)


def _outgoing(translation: Translation[EmbeddingRequest], target: Target) -> list[UpstreamRequest]:
    batches = target.upstream.adapter.embedding_requests(translation.request, target.model)
    return [translation.fitted(batch) for batch in batches]


def _note_facts(attempt: Attempt, batches: list[Batch]) -> None:
    """`batches` are those that this attempt got."""
    counts = [batch.prompt_tokens for batch in batches if batch.prompt_tokens is not None]
    costs = [batch.dollars for batch in batches if batch.dollars is not None]
    bill = bill_for_tokens(Usage(sum(counts), 0) if counts else None)
    bill.has_unpriced = len(counts) < len(batches)
    if costs and len(costs) == len(batches):
        bill.dollars = sum(costs)
    attempt.facts |= {"usage": bill.usage, "bill": bill}
    if attempt.reply and batches and (model := batches[0].model):
        attempt.facts["answered_model"] = attempt.reply.secrets.redact(model)


class Meter:
    """The replies of one attempt share its deadlines and its limit of size."""

    def __init__(self, deadlines: Deadlines, limit: int) -> None:
        self.limit = self._room = limit
        self._deadlines = deadlines

    def note(self, data: bytes) -> bytes:
        self._deadlines.note_read()
        self._room -= len(data)
        if self._room < 0:
            raise too_large(self.limit)
        return data


class Metered(Body):
    def __init__(self, body: Body, meter: Meter) -> None:
        self._body = body
        self._meter = meter

    async def read(self) -> bytes:
        return self._meter.note(await self._body.read())

    def close(self, is_finished: bool = False) -> None:
        self._body.close(is_finished)
