"""Decides which attempt runs, which one writes, and when to retry, hedge, mend, continue or give up.

It does no I/O and reads no clock. Each public method is an event: it is given the time, and returns the
commands that follow from it. After any of them, `wake_at` says when to call `on_timer`. So a test can give
it any two events at the same instant, in either order.

The first attempt with model output is the winner, and any other is cancelled. Whatever a loser reports after
that changes nothing, and no attempt starts until it has ended.
"""

from msgspec import Struct

from adapters.errors import GatewayError, UpstreamError
from app.errors import LostRaceError
from app.relay.commands import Cancel, Command, Fail, Finish, MendableRefusal, Prefill, Report, Start, Win
from app.relay.deadlines import Deadline
from app.results import Purpose
from app.routing.health import Admission
from app.routing.policy import Policy, Turn, is_transient
from app.routing.route import Route, Target

MAX_MENDS = 4  # For each target.


class Running(Struct):
    turn: Turn  # A mend or a continuation is part of the turn that it follows, and so spends no retry.
    target: Target
    started: float
    admission: Admission
    lost: LostRaceError | None = None


class Break(Struct):
    """An answer that broke off, for as long as it is being continued."""

    turn: Turn
    error: GatewayError  # The first one, which the client gets if continuing fails.
    target: Target  # The one that broke last.
    prefill: Prefill | None  # None once it can go no further.


class Scheduler:
    def __init__(self, route: Route, policy: Policy, now: float) -> None:
        settings = route.settings
        self.total = Deadline(settings.total_timeout, now)
        self.wake_at: float | None = None
        self._policy = policy
        self._hedge_after = route.hedge_after
        self._continuations = settings.continuations  # Those that are left.
        self._attempts = 0
        self._running: dict[int, Running] = {}
        self._winner = self._whole = self._empty = 0  # The numbers of those attempts, or 0.
        self._is_committed = self._is_over = False
        self._stopped: GatewayError | None = None
        self._break: Break | None = None
        self._mends: dict[Target, tuple[MendableRefusal, ...]] = {}

    def on_timer(self, now: float) -> list[Command]:
        """It is also the first event."""
        return self._advance(now)

    def on_output(self, number: int) -> list[Command]:
        """An attempt has its first model output."""
        winner = self._running[number]
        if winner.lost:
            return []
        self._winner, self._empty, self.wake_at = number, 0, None
        winner.admission = self._policy.breakers[winner.target].note_output(winner.admission)
        commands: list[Command] = [Win(number)]
        for other_number, other in self._running.items():
            if other is not winner:
                other.lost = LostRaceError(was_overtaken=other_number < number)
                commands.append(Cancel(other_number, other.lost))
        return commands

    def on_end(self, number: int, report: Report, now: float) -> list[Command]:
        """Every attempt that was started must end, also one that was cancelled."""
        is_whole = not (report.error or report.is_empty or report.is_declined)
        commands = self.on_output(number) if is_whole and number != self._winner else []
        attempt = self._running.pop(number)
        if number == self._winner:
            self._winner = 0
        self._policy.breakers[attempt.target].release(attempt.admission)
        if not report.is_declined:
            self._policy.note_outcome(attempt.target, attempt.admission, attempt.lost or report.error, now)
        if attempt.lost:
            self._policy.put_back(attempt.turn)
        elif is_whole:
            self._whole = number
        elif report.is_declined:
            self._continuations += 1
            self._policy.rule_out(attempt.target)
        elif not report.error:
            self._empty = number
            self._policy.note_empty(attempt.turn, now)
        elif report.refusal and self._may_mend(attempt.target, report.refusal, now):
            self._mends[attempt.target] = (*self._mends.get(attempt.target, ()), report.refusal)
            commands.append(self._start(attempt.turn, attempt.target, "mend", now))
        else:
            self._note_failure(attempt, report, report.error, now)
        return commands + self._advance(now)

    def on_stop(self, error: GatewayError, now: float) -> list[Command]:
        """The answer is no longer wanted, since the client has left or the gateway shuts down."""
        if self._stopped:
            return []
        self._stopped = error
        return [*(Cancel(number, error) for number in self._running), *self._advance(now)]

    def abandon(self) -> None:
        """No event follows, so the targets of the attempts that still run are released now."""
        self.wake_at = None
        while self._running:
            _, attempt = self._running.popitem()
            self._policy.breakers[attempt.target].release(attempt.admission)

    def _may_mend(self, target: Target, refusal: MendableRefusal, now: float) -> bool:
        if self._stopped or self._break or now >= self.total.at:
            return False
        earlier = self._mends.get(target, ())
        # Two mends may undo each other, and then a request that was refused would be sent again.
        is_new = all(refusal.mended != each.refused for each in (*earlier, refusal))
        return is_new and len(earlier) < MAX_MENDS

    def _note_failure(self, attempt: Running, report: Report, error: GatewayError, now: float) -> None:
        self._is_committed |= report.is_committed
        # A model that has leaked a call or begun to repeat itself would only write more of the same.
        may_go_on = is_transient(error) and not (isinstance(error, UpstreamError) and error.blames_model)
        prefill = report.prefill if may_go_on else None
        if self._break:
            self._break.target, self._break.prefill = attempt.target, prefill
        elif prefill:
            self._break = Break(attempt.turn, error, attempt.target, prefill)
        else:
            self._end_turn(attempt.turn, error, now)

    def _end_turn(self, turn: Turn, error: GatewayError, now: float) -> None:
        if self._is_committed:
            self._policy.give_up(error)
        else:
            self._policy.note_failure(turn, error, now)

    def _advance(self, now: float) -> list[Command]:
        """Starts whatever is due, or ends the request."""
        self.wake_at = None
        if self._running:
            return self._hedge(now)
        if self._is_over:
            return []
        if self._whole:
            return self._last(Finish(self._whole))
        if self._stopped:
            return self._last(Fail(self._stopped))
        if self._break and (start := self._continue(self._break, now)):
            return [start]
        turn = self._policy.peek(now)
        if not turn or now >= self.total.at:
            if self._empty:
                return self._last(Finish(self._empty))
            return self._last(Fail(self.total.error() if turn else self._policy.final_error()))
        if turn.not_before > now:
            self.wake_at = min(turn.not_before, self.total.at)
            return []
        self._policy.take(turn)
        return [
            self._start(turn, turn.target, "retry" if self._attempts else "first", now),
            *self._hedge(now),
        ]

    def _continue(self, broken: Break, now: float) -> Start | None:
        may_go_on = broken.prefill and self._continuations and now < self.total.at
        if may_go_on and (target := self._policy.target_to_continue(broken.target, now)):
            self._continuations -= 1
            return self._start(broken.turn, target, "continuation", now, broken.prefill)
        self._break = None
        self._end_turn(broken.turn, broken.error, now)
        return None

    def _hedge(self, now: float) -> list[Command]:
        """A second attempt starts beside one that has been silent for `hedge_after`."""
        if not self._hedge_after or len(self._running) > 1 or self._winner or self._break or self._stopped:
            return []
        [silent] = self._running.values()
        if silent.lost or now >= self.total.at or not (turn := self._policy.peek(now, beside=silent.target)):
            return []
        if (due := max(turn.not_before, silent.started + self._hedge_after)) > now:
            self.wake_at = due
            return []
        self._policy.take(turn)
        return [self._start(turn, turn.target, "hedge", now)]

    def _start(
        self, turn: Turn, target: Target, purpose: Purpose, now: float, prefill: Prefill | None = None
    ) -> Start:
        self._attempts += 1
        self._running[self._attempts] = Running(turn, target, now, self._policy.breakers[target].admit(now))
        mends = tuple(refusal.mend for refusal in self._mends.get(target, ()))
        return Start(self._attempts, target, purpose, mends, prefill)

    def _last(self, command: Finish | Fail) -> list[Command]:
        self._is_over = True
        return [command]
