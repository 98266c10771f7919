"""Runs a job's attempts, in the order that the policy gives, until one succeeds or none is left."""

import asyncio
from collections.abc import Coroutine

from adapters.errors import GatewayError
from app.errors import LostRaceError, as_error, shutting_down
from app.relay.attempt import Attempt
from app.relay.clock import CLOCK, Clock
from app.relay.deadlines import Deadline
from app.relay.job import FollowUp, Job
from app.results import Purpose
from app.routing.health import Admission, Breaker, Health
from app.routing.policy import Policy, Turn, is_targets_fault, retry_after
from app.routing.pool import members_in_order
from app.routing.route import Route, Target


class Relay:
    _policy: Policy

    def __init__(
        self, job: Job, route: Route, health: Health, conversation: bytes = b"", clock: Clock = CLOCK
    ) -> None:
        """Requests with the same `conversation` go to the same member of a pool."""
        self._job = job
        self._exchange = exchange = job.exchange
        self._route = route
        self._conversation = conversation
        self._clock = clock
        targets = route.targets
        self._total = Deadline(route.settings.total_timeout, clock.now())
        self._breakers: dict[Target, Breaker]
        if len(targets) > 1 or route.overflow:
            self._breakers = {t: health.breaker(t.key(exchange.caller)) for t in targets + route.overflow}
        else:  # A single target is always tried, so its health is of no use.
            self._breakers = {targets[0]: Breaker()}
            exchange.sink.headers["x-ssegate-upstream"] = targets[0].upstream.name
        self._running: dict[Attempt, Admission] = {}
        self._attempts = 0
        self._wakeup: asyncio.Future[None] | None = None
        self._stopped: GatewayError | None = None
        self._has_succeeded = False

    async def run(self) -> None:
        """The work gets a task of its own, while this one listens for the client's leaving."""
        task = asyncio.create_task(self._respond())
        try:
            if error := await self._exchange.sink.interruption():
                self._exchange.record.note_error(error)
                self._stop(error)
        except asyncio.CancelledError:
            self._stop(shutting_down())
        await task

    async def _respond(self) -> None:
        record, route, now = self._exchange.record, self._route, self._clock.now()
        try:
            members = (
                members_in_order(route.pool, self._breakers, self._conversation, now) if route.pool else []
            )
            targets = members + route.fallbacks
            self._policy = Policy(targets, route.overflow, self._breakers, route.settings.retries, now)
            await (self._take_turns_with_hedges() if route.hedge_after else self._take_turns())
            error = None if self._has_succeeded else self._policy.final_error()
        except Exception as bug:
            error = as_error(bug, record.id)
        if error:
            record.note_error(error)
            await self._job.fail(error)
        else:
            await self._job.finish()

    async def _take_turns(self) -> None:
        while not self._has_succeeded and (turn := self._policy.peek(now := self._clock.now())):
            if turn.not_before > now:
                await self._sleep_until(turn.not_before)
            else:
                await self._begin_turn(turn)

    async def _take_turns_with_hedges(self) -> None:
        """A second turn begins beside one that has been silent for `hedge_after`."""
        async with asyncio.TaskGroup() as tasks:
            while not self._has_succeeded:
                turn, due = self._next_turn(now := self._clock.now())
                if turn and due <= now:
                    tasks.create_task(self._begin_turn(turn))
                elif turn or self._running:
                    await self._sleep_until(due)
                else:
                    return

    def _next_turn(self, now: float) -> tuple[Turn | None, float]:
        """The turn that could begin beside what is running, and when."""
        if not self._running:
            turn = self._policy.peek(now)
            return turn, turn.not_before if turn else now
        first, *others = self._running
        can_hedge = not (others or first.has_output or first.purpose == "continuation")
        if can_hedge and (turn := self._policy.peek(now, beside=first.target)):
            return turn, max(turn.not_before, first.deadlines.started + self._route.hedge_after)
        return None, self._total.at + 1

    def _begin_turn(self, turn: Turn) -> Coroutine[None, None, None]:
        """The attempt begins here and not in the coroutine, so that other requests see it at once."""
        self._policy.take(turn)
        purpose: Purpose = "hedge" if self._running else "retry" if self._attempts else "first"
        return self._finish_turn(turn, self._begin(turn.target, purpose))

    async def _finish_turn(self, turn: Turn, attempt: Attempt) -> None:
        try:
            while error := await self._finish(attempt):
                if isinstance(error, LostRaceError):
                    return self._policy.put_back(turn)
                sequel = error if self._stopped else self._job.after_failure(attempt.target, error)
                if isinstance(sequel, FollowUp):
                    attempt = self._begin(sequel.target, sequel.purpose)
                elif self._job.is_committed:
                    return self._policy.give_up(sequel)
                else:
                    return self._policy.note_failure(turn, sequel, self._clock.now())
            self._has_succeeded = True
        finally:
            self._wake()

    def _begin(self, target: Target, purpose: Purpose) -> Attempt:
        self._attempts += 1
        attempt = Attempt(
            target, purpose, self._attempts, self._exchange, self._total, self._note_output, self._clock
        )
        self._running[attempt] = self._breakers[target].admit(attempt.deadlines.started)
        if self._stopped:
            attempt.scope.cancel(self._stopped)
        return attempt

    async def _finish(self, attempt: Attempt) -> GatewayError | None:
        breaker = self._breakers[attempt.target]
        try:
            result = await self._job.run(attempt)
        finally:
            breaker.release(admission := self._running.pop(attempt))
        self._exchange.record.attempts.append(result)
        if not (error := result.error):
            breaker.note_success()
        elif is_targets_fault(error) or (isinstance(error, LostRaceError) and error.was_overtaken):
            breaker.note_failure(
                admission, result.ended, retry_after(error) if error.status in (429, 503) else 0
            )
        return error

    def _note_output(self, winner: Attempt) -> None:
        self._running[winner] = self._breakers[winner.target].note_output(self._running[winner])
        self._job.note_output(winner.target)
        for other in self._running:
            if other is not winner:
                other.scope.cancel(LostRaceError(was_overtaken=other.number < winner.number))

    async def _sleep_until(self, when: float) -> None:
        """Ends early when a turn ends or the relay is stopped."""
        if not self._running:
            when = min(when, self._total.at)
        self._wakeup = asyncio.get_running_loop().create_future()
        timer = self._clock.call_at(when, self._wake)
        await self._wakeup
        timer.cancel()
        if self._stopped:
            self._policy.give_up(self._stopped)
        elif not self._running and self._clock.now() >= self._total.at:
            self._policy.give_up(self._total.error())

    def _wake(self) -> None:
        if self._wakeup and not self._wakeup.done():
            self._wakeup.set_result(None)

    def _stop(self, error: GatewayError) -> None:
        self._stopped = error
        for attempt in self._running:
            attempt.scope.cancel(error)
        self._wake()
