"""The job of getting a model's answer."""

from adapters.errors import GatewayError
from adapters.request import Request
from app.apis.base import Writer
from app.capture.keeper import Keeper
from app.capture.recording import Recording
from app.pipeline import Pipeline
from app.relay.answer import Answer
from app.relay.attempt import Attempt
from app.relay.exchange import Exchange
from app.relay.job import FollowUp, Job
from app.relay.prompt import Prompt
from app.relay.pump import Pump
from app.results import AttemptResult
from app.routing.route import Route, Target


class Generation(Job):
    def __init__(
        self, exchange: Exchange, request: Request, writer: Writer, route: Route, keeper: Keeper | None
    ) -> None:
        """With a `keeper`, replies are recorded."""
        super().__init__(exchange)
        self._prompt = Prompt(request, route.vendor, exchange.release_body)
        self._choices: int = request.params.get("n", 1)
        self._api = request.api
        self._answer = Answer(writer, exchange.sink, request.stream, self._prompt.release)
        self._route = route
        self._keeper = keeper
        self._has_run_tools = False

    @property
    def is_committed(self) -> bool:
        return self._answer.is_committed or self._has_run_tools  # A retry would run those again.

    async def run(self, attempt: Attempt) -> AttemptResult:
        upstream = attempt.target.upstream
        self._answer.keep_alive(upstream.stream)
        try:
            adapter = self._prompt.adapter_for(attempt.target)
            with attempt.scope:
                reply = await attempt.send(self._prompt.outgoing(adapter, attempt.target))
        except Exception as failure:
            return attempt.end(attempt.error_for(failure))

        request_id, error, capture = self.exchange.record.id, None, None
        pipeline = Pipeline(
            adapter,
            upstream.stream,
            reply.status,
            seed=request_id[-16:],
            choices=self._choices,
            api=self._api,
        )
        pump = Pump(attempt, reply, pipeline, self._answer)
        recording = self._keeper and Recording(
            reply, adapter, upstream.stream, self._choices, attempt.deadlines.started, self._keeper.max_bytes
        )
        try:
            await pump.run()
        except Exception as failure:
            error = attempt.error_for(failure)
        self._has_run_tools |= attempt.has_output and pipeline.answer.has_run_tools
        if self._keeper and recording:
            recording.finish(error, pipeline.repairs.counts)
            capture = self._keeper.offer(recording, request_id, attempt.number)
        return attempt.end(error, capture=capture, **pump.facts())

    def after_failure(self, target: Target, error: GatewayError) -> FollowUp | GatewayError:
        if not self.is_committed:
            self._answer.discard()
        return error

    async def finish(self) -> None:
        await self._answer.finish()

    async def fail(self, error: GatewayError) -> None:
        await self._answer.fail(error)
