"""The job of getting a model's answer."""

from adapters.base import Adapter, UpstreamRequest
from adapters.deltas import token_count
from adapters.errors import GatewayError, RequestError, VendorError
from adapters.fitting import Fitted
from adapters.request import Request
from adapters.translation.prefill import is_continuable
from app.apis.base import Writer
from app.capture.keeper import Keeper
from app.capture.recording import Recording
from app.errors import as_error
from app.estimates import tokens_in_text
from app.offload import offload_if
from app.pipeline import Pipeline
from app.relay.attempt import Attempt
from app.relay.commands import Prefill, Start
from app.relay.job import Exchange, Job
from app.relay.mend_memory import MendMemory
from app.relay.reading import Reading
from app.relay.responder import Responder
from app.relay.translation import Translation
from app.routing.route import Route
from app.stages.base import Context
from app.stages.continuation import Continuation, Seam, can_go_on
from app.upstream.reply import Reply


class Generation(Job):
    def __init__(
        self,
        exchange: Exchange,
        request: Request,
        writer: Writer,
        route: Route,
        mends: MendMemory,
        keeper: Keeper | None = None,
        counts_cost: bool = False,
    ) -> None:
        """With a `keeper`, replies are recorded."""
        super().__init__(exchange)
        self._request: Request | None = request
        self._route = route
        self._mends = mends
        self._keeper = keeper
        self._counts_cost = counts_cost
        self._responder = Responder(writer, exchange.sink, request.stream)
        self._may_continue = bool(route.settings.continuations) and is_continuable(request)
        # What each attempt sent. It is kept until the attempt has output, since a refusal is read beside it.
        self._sent: dict[int, tuple[Translation[Request], UpstreamRequest]] = {}

    async def run(self, attempt: Attempt) -> None:
        self._responder.keep_alive(attempt.target.upstream.stream)
        try:
            with attempt.scope:
                opened = await self._open(attempt)
            if opened:
                await self._read(attempt, *opened)
        finally:
            sent = self._sent.pop(attempt.number, None)
        if sent and isinstance(attempt.error, VendorError) and not attempt.start.prefill:
            is_large = self.exchange.body.is_large()
            attempt.refusal = await offload_if(is_large, sent[0].refusal, attempt.error, sent[1])

    async def finish(self, attempt: Attempt) -> None:
        self._release_prompt()
        await self._responder.finish(attempt.unsent)

    async def fail(self, error: GatewayError) -> None:
        self._release_prompt()
        await self._responder.fail(error)

    async def _open(self, attempt: Attempt) -> tuple[Reply, Pipeline, Continuation | None] | None:
        """Sends the request. None if the target cannot take the attempt's prefill."""
        assert self._request
        exchange, start, target = self.exchange, attempt.start, attempt.target
        translation = Translation(self._request, self._route, start, exchange.caller, self._mends)
        is_large = exchange.body.is_large()
        if not (translated := await offload_if(is_large, _translate, translation, start)):
            attempt.is_declined = True
            return None
        adapter, outgoing = translated
        self._sent[attempt.number] = translation, outgoing
        attempt.on_win = self._on_win
        if exchange.sink.wants_early_frame:  # Not before, so that what cannot be translated gets its 400.
            self._responder.begin_early()
        reply = await attempt.send(outgoing)
        seam = Seam(outgoing.prefill, outgoing.echo, start.prefill.text) if start.prefill else None
        continuation = None
        if self._may_continue:
            continuation = Continuation(seam, start.prefill.reported_tokens if start.prefill else 0)
        fitted = outgoing.fitted or Fitted(translation.request)
        context = Context(
            adapter=adapter,
            settings=target.upstream.stream,
            api=translation.request.api,
            choices=translation.request.params.get("n", 1),
            model=target.model,
            request=fitted.request,
            clients_names=fitted.clients_names,
            clients_parameters=fitted.clients_parameters,
            stops=fitted.stops,
            caller=exchange.caller,
            secrets=reply.secrets,
            seed=exchange.record.id[-16:],
            text_so_far=start.prefill.text if start.prefill else "",
            last_stages=[*([continuation] if continuation else []), *self._responder.writer.stages()],
        )
        return reply, await offload_if(is_large, Pipeline, context, reply.status), continuation

    async def _read(
        self, attempt: Attempt, reply: Reply, pipeline: Pipeline, continuation: Continuation | None
    ) -> None:
        settings, request_id, keeper = attempt.target.upstream.stream, self.exchange.record.id, self._keeper
        recording = keeper and Recording(
            reply, pipeline.adapter, settings, pipeline.choices, attempt.deadlines.started, keeper.max_bytes
        )
        # The start of a held answer has not been sent, so neither may its continuation be.
        is_held = settings.hold == "answer" or (attempt.start.prefill and attempt.start.prefill.unsent)
        responder = self._responder if self._responder.is_streamed and not is_held else None
        try:
            await Reading(attempt, reply, pipeline, responder, self._commit).run()
        except Exception as failure:
            attempt.fail(as_error(failure, request_id))
        _note_output(attempt, pipeline, continuation)
        _note_facts(attempt, reply, pipeline)
        if self._counts_cost:
            attempt.facts["bill"] = pipeline.bill()
        if keeper and recording:
            recording.finish(attempt.error, pipeline.repairs.counts)
            attempt.facts["capture"] = keeper.offer(recording, request_id, attempt.number)

    def _on_win(self, attempt: Attempt) -> None:
        if sent := self._sent.pop(attempt.number, None):
            sent[0].confirm()

    def _commit(self, attempt: Attempt) -> None:
        """The client is about to get output, so no other generation may take this one's place."""
        attempt.is_committed = True
        attempt.sign_response()
        self.exchange.sink.commit()
        if not self._may_continue:
            self._release_prompt()

    def _release_prompt(self) -> None:
        """It will not be sent again, and a long stream should not hold a long prompt."""
        self._request = None
        self._sent.clear()
        self.exchange.body.release()


def _translate(translation: Translation[Request], start: Start) -> tuple[Adapter, UpstreamRequest] | None:
    request, target, prefill = translation.request, start.target, start.prefill
    try:
        adapter = translation.adapter()
        if not prefill:
            return adapter, translation.fitted(adapter.chat_request(request, target.model))
        tokens_used = max(prefill.reported_tokens, tokens_in_text(prefill.text))
        outgoing = adapter.continuation(request, target.model, prefill.text.rstrip(), tokens_used)
    except RequestError:
        if not prefill:
            raise
        return None
    return (adapter, translation.fitted(outgoing)) if outgoing else None


def _note_output(attempt: Attempt, pipeline: Pipeline, continuation: Continuation | None) -> None:
    """Leaves what has not been sent in the attempt, and says what may follow it."""
    normalizer, earlier = pipeline.normalizer, attempt.start.prefill
    if attempt.is_committed or pipeline.has_output or not attempt.error:
        attempt.unsent = [*(earlier.unsent if earlier else ()), *pipeline.take()]
    elif earlier:
        attempt.unsent = earlier.unsent
    attempt.is_committed |= normalizer.has_run_tools  # A retry would run those again.
    if not attempt.error:
        is_mute = normalizer.finish_reason == "stop" and not normalizer.has_output
        attempt.is_empty = is_mute and pipeline.adapter.endpoint.is_open_model
    elif continuation:
        text = (earlier.text if earlier else "") + continuation.text
        tokens = token_count(normalizer.usage and normalizer.usage.completion_tokens)
        tokens += earlier.reported_tokens if earlier else 0
        may_go_on = normalizer.is_plain_text and not pipeline.broke_inside_held_text and can_go_on(text)
        attempt.prefill = Prefill(text, tokens, attempt.unsent) if may_go_on else None


def _note_facts(attempt: Attempt, reply: Reply, pipeline: Pipeline) -> None:
    normalizer, event, clean = pipeline.normalizer, pipeline.last_event, reply.secrets.redact
    attempt.facts |= {
        "answer_id": normalizer.start.id,
        "answered_model": normalizer.start.model,
        "last_event": event and clean(event.kind),
        "finish_reason": normalizer.finish_reason if pipeline.is_ended else None,
        "finish_word": normalizer.finish_word and clean(normalizer.finish_word),
        "usage": normalizer.usage,
        "output_size": normalizer.output_size,
        "repairs": pipeline.repairs.counts,
    }
