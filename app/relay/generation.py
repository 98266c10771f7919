"""The job of getting a model's answer."""

from collections.abc import Sequence

from adapters.base import Adapter, UpstreamRequest
from adapters.errors import GatewayError, VendorError
from adapters.request import Request
from app.apis.base import Writer
from app.capture.keeper import Keeper
from app.capture.recording import Recording
from app.pipeline import Pipeline
from app.relay.answer import Answer
from app.relay.attempt import Attempt
from app.relay.continuation import Continuation, may_be_continued
from app.relay.exchange import Exchange
from app.relay.job import FollowUp, Job
from app.relay.mends import MendMemory
from app.relay.prompt import Prompt
from app.relay.pump import Pump
from app.results import AttemptResult
from app.routing.route import Route, Target
from app.upstream.reply import Reply


class Generation(Job):
    def __init__(
        self,
        exchange: Exchange,
        request: Request,
        writer: Writer,
        route: Route,
        mends: MendMemory,
        keeper: Keeper | None,
    ) -> None:
        """With a `keeper`, replies are recorded."""
        super().__init__(exchange)
        self._api = request.api
        self._choices: int = request.params.get("n", 1)
        self._keeper = keeper
        self._prompt = prompt = Prompt(request, route.vendor, exchange, mends)
        self._continuation: Continuation | None = None
        if (limit := route.settings.continuations) and may_be_continued(request):
            self._answer = Answer(writer, exchange.sink, request.stream)
            self._continuation = Continuation(self._answer, prompt, route.targets + route.overflow, limit)
        else:
            self._answer = Answer(writer, exchange.sink, request.stream, on_commit=prompt.release)
        self._has_run_tools = False
        # `after_failure` leaves these for the attempt that follows it.
        self._mended: Sequence[str] = ()
        self._continuing: UpstreamRequest | None = None

    @property
    def is_committed(self) -> bool:
        return self._answer.is_committed or self._has_run_tools  # A retry would run those again.

    async def run(self, attempt: Attempt) -> AttemptResult:
        attempt.mended, self._mended = self._mended, ()
        continuing, self._continuing = self._continuing, None
        self._answer.keep_alive(attempt.target.upstream.stream)
        try:
            adapter = self._prompt.adapter_for(attempt.target)
            with attempt.scope:
                reply = await attempt.send(continuing or await self._prompt.outgoing(adapter, attempt.target))
        except Exception as failure:
            return attempt.end(attempt.error_for(failure))
        return await self._read(attempt, adapter, reply)

    def note_output(self, target: Target) -> None:
        self._prompt.confirm_mends(target)

    def after_failure(self, target: Target, error: GatewayError) -> FollowUp | GatewayError:
        if continuation := self._continuation:
            if sequel := continuation.after_break(target, error):
                target, self._continuing = sequel
                return FollowUp(target, "continuation")
            error = continuation.first_error or error
        if self.is_committed:
            return error
        self._answer.discard()
        if continuation:
            continuation.discard()
        if isinstance(error, VendorError) and (mend := self._prompt.mend(target, error)):
            self._mended = mend.fields
            return FollowUp(target, "mend")
        return error

    async def finish(self) -> None:
        await self._answer.finish()

    async def fail(self, error: GatewayError) -> None:
        await self._answer.fail(error)

    async def _read(self, attempt: Attempt, adapter: Adapter, reply: Reply) -> AttemptResult:
        settings, request_id, choices = attempt.target.upstream.stream, self.exchange.record.id, self._choices
        pipeline = Pipeline(
            adapter, settings, reply.status, seed=request_id[-16:], choices=choices, api=self._api
        )
        pump = Pump(attempt, reply, pipeline, self._continuation or self._answer)
        error, recording, capture = None, None, None
        if keeper := self._keeper:
            recording = Recording(
                reply, adapter, settings, choices, attempt.deadlines.started, keeper.max_bytes
            )
        try:
            await pump.run()
        except Exception as failure:
            error = attempt.error_for(failure)
        if keeper and recording:
            recording.finish(error, pipeline.repairs.counts)
            capture = keeper.offer(recording, request_id, attempt.number)
        result = attempt.end(error, capture=capture, **pump.facts())
        if attempt.has_output:
            self._has_run_tools |= pipeline.answer.has_run_tools
            if self._continuation:
                self._continuation.note_attempt(result, pipeline.answer.is_plain_text)
        return result
