"""Carries out the scheduler's commands: a task for each attempt, and one timer. It decides nothing."""

import asyncio
from collections.abc import Callable
from typing import TypeVarTuple, assert_never

from adapters.errors import GatewayError
from app.errors import InternalError, as_error, shutting_down
from app.relay.attempt import Attempt
from app.relay.clock import CLOCK, Timer
from app.relay.commands import Cancel, Command, Fail, Finish, Report, Start, Win
from app.relay.job import Job
from app.relay.scheduler import Scheduler
from app.results import AttemptResult
from app.routing.health import Health
from app.routing.policy import Policy
from app.routing.route import Route

Arguments = TypeVarTuple("Arguments")


class Relay:
    def __init__(self, job: Job, route: Route, health: Health, conversation: bytes = b"") -> None:
        """Requests with the same `conversation` go to the same member of a pool."""
        self._job = job
        self._route = route
        self._health = health
        self._conversation = conversation
        self._attempts: dict[int, Attempt] = {}  # Those that run, and those that hold an answer.
        self._results: dict[int, AttemptResult] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}  # The loop itself holds tasks only weakly.
        self._timer: Timer | None = None
        self._last_command: Finish | Fail | None = None
        self._bug: GatewayError | None = None
        self._wakeup: asyncio.Future[None] | None = None

    async def run(self) -> None:
        """Returns when the response has been sent, and every attempt has ended."""
        exchange, route, now = self._job.exchange, self._route, CLOCK.now()
        breakers = self._health.breakers(route, exchange.caller, exchange.record.operation)
        policy = Policy.for_route(route, breakers, self._conversation, now)
        if len(policy.breakers) == 1:  # A keepalive may send the headers before any attempt has won.
            exchange.sink.headers["x-ssegate-upstream"] = route.targets[0].upstream.name
        self._scheduler = Scheduler(route, policy, now)
        self._on_timer()
        stop_watching = exchange.sink.watch(self._on_interruption)
        try:
            while self._tasks or not self._last_command:
                self._wakeup = asyncio.get_running_loop().create_future()
                try:
                    await self._wakeup
                except asyncio.CancelledError:
                    self._on_stop(shutting_down())
            await self._respond(self._last_command)
        finally:
            stop_watching()
            self._attempts.clear()  # They refer back to this relay.

    async def _respond(self, command: Finish | Fail) -> None:
        record = self._job.exchange.record
        if isinstance(command, Finish):
            attempt, result = self._attempts[command.number], self._results[command.number]
            if record.attempts[-1] is not result:  # The log describes the last attempt in the list.
                record.attempts = [*(each for each in record.attempts if each is not result), result]
            try:
                if not self._job.exchange.sink.is_streaming:
                    attempt.sign_response()
                return await self._job.finish(attempt)
            except Exception as failure:
                command = Fail(as_error(failure, record.id))
        record.note_error(command.error)
        return await self._job.fail(command.error)

    def _start(self, start: Start) -> None:
        exchange, total = self._job.exchange, self._scheduler.total
        attempt = Attempt(start, exchange.caller, exchange.sink.headers, total, self._on_output)
        self._attempts[start.number] = attempt
        self._tasks[start.number] = asyncio.create_task(self._run_attempt(attempt))

    async def _run_attempt(self, attempt: Attempt) -> None:
        try:
            try:
                await self._job.run(attempt)
            except (Exception, asyncio.CancelledError) as failure:
                attempt.fail(as_error(failure, self._job.exchange.record.id))
            finally:
                del self._tasks[attempt.number]
            self._tell(self._scheduler.on_end, attempt.number, self._end(attempt), CLOCK.now())
        except Exception as bug:
            self._abandon(bug)

    def _end(self, attempt: Attempt) -> Report:
        result, report = attempt.end()
        if not report.is_declined:
            self._job.exchange.record.attempts.append(result)
        if isinstance(report.error, InternalError):  # The request may yet succeed, or end in another error.
            self._job.exchange.record.bug = report.error.place
        if report.error or report.is_declined:
            del self._attempts[attempt.number]
        else:
            self._results[attempt.number] = result
        return report

    def _on_output(self, number: int) -> None:
        self._tell(self._scheduler.on_output, number)

    def _on_timer(self) -> None:
        self._tell(self._scheduler.on_timer, CLOCK.now())

    def _on_interruption(self, error: GatewayError) -> None:
        self._job.exchange.record.note_error(error)
        self._on_stop(error)

    def _on_stop(self, error: GatewayError) -> None:
        self._tell(self._scheduler.on_stop, error, CLOCK.now())

    def _tell(self, event: Callable[[*Arguments], list[Command]], *arguments: *Arguments) -> None:
        try:
            self._carry_out([Fail(self._bug)] if self._bug else event(*arguments))
        except Exception as bug:
            self._abandon(bug)

    def _abandon(self, bug: Exception) -> None:
        """After a bug here, the scheduler may wait for an event that never comes. So it is asked no more."""
        self._bug = error = self._bug or as_error(bug, self._job.exchange.record.id)
        self._scheduler.abandon()
        self._carry_out([*(Cancel(number, error) for number in self._tasks), Fail(error)])

    def _carry_out(self, commands: list[Command]) -> None:
        for command in commands:
            match command:
                case Start():
                    self._start(command)
                case Win(number):
                    self._attempts[number].win()
                case Cancel(number, error):
                    self._attempts[number].cancel(error)
                case Finish() | Fail():
                    self._last_command = command
                    if self._wakeup and not self._wakeup.done():
                        self._wakeup.set_result(None)
                case _:
                    assert_never(command)
        if self._timer:
            self._timer.cancel()
        wake_at = self._scheduler.wake_at
        self._timer = None if wake_at is None else CLOCK.call_at(wake_at, self._on_timer)
