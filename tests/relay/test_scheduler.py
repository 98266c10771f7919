"""The scheduler alone, with events at the same instant in either order."""

from itertools import permutations

import pytest

from adapters.errors import bad_answer, truncated
from adapters.replies.vendor_errors import vendor_error
from app.errors import UpstreamTimeoutError, client_left
from app.relay.commands import Cancel, Fail, Finish, MendableRefusal, Prefill, Report, Start, Win
from app.relay.scheduler import MAX_MENDS, Scheduler
from app.routing.health import Health
from app.routing.names import Routing
from app.routing.policy import Policy
from app.settings.root import Settings
from app.upstream.caller import Caller
from app.upstream.upstream import create_upstreams
from tests.simulation.world import upstream

WHOLE = Report()


def scheduler_for(targets, hedge_after=None, health=None, **stream):
    alias = {"fallbacks": targets.split()} | ({"hedge_after": hedge_after} if hedge_after else {})
    config = {"upstreams": {name: upstream(name) for name in "abc"}, "aliases": {"m": alias}}
    settings = Settings.model_validate(config | {"stream": {"retries": 0} | stream})
    route = Routing(settings, create_upstreams(settings, None)).route("m", Caller())
    breakers = (health or Health()).breakers(route, Caller(), "chat")
    scheduler = Scheduler(route, Policy.for_route(route, breakers, b"", 0), 0)
    assert started(scheduler.on_timer(0)).endswith("first")
    return scheduler


def racing(**stream):
    scheduler = scheduler_for("a/m b/m c/m", hedge_after=1, **stream)
    assert scheduler.wake_at == 1 and started(scheduler.on_timer(1)) == "b hedge"
    assert scheduler.wake_at is None
    return scheduler


def started(commands):
    [start] = commands
    assert isinstance(start, Start)
    return f"{start.target.upstream.name} {start.purpose}"


def cut(text="", is_committed=True):
    error = truncated(f"cut after {text!r}")
    return Report(
        error=error, is_committed=bool(text) and is_committed, prefill=Prefill(text) if text else None
    )


def refused(mend, before, after):
    return Report(error=vendor_error("No.", 400), refusal=MendableRefusal(mend, before, after))


def test_of_two_outputs_at_one_instant_the_first_wins():
    for one, other in permutations((1, 2)):
        scheduler = racing()
        win, cancel = scheduler.on_output(one)
        assert (win, type(cancel), cancel.number) == (Win(one), Cancel, other)
        assert scheduler.on_output(other) == scheduler.on_end(other, WHOLE, 2) == []
        assert scheduler.on_end(one, WHOLE, 2) == [Finish(one)]


@pytest.mark.parametrize(
    "losers_end",
    [
        Report(error=UpstreamTimeoutError("first_output", "late")),
        cut("Its own text"),
        refused("mend", 1, 2),
        Report(error=vendor_error("Wrong.", 400)),
        Report(is_empty=True),
    ],
)
@pytest.mark.parametrize("winner_ends_first", [False, True])
def test_however_the_loser_ends_it_changes_nothing(losers_end, winner_ends_first):
    scheduler = racing(continuations=1, retries=1)
    scheduler.on_output(2)
    ends = [(1, losers_end), (2, WHOLE)][:: -1 if winner_ends_first else 1]
    assert [scheduler.on_end(*end, 2) for end in ends] == [[], [Finish(2)]]


def test_a_loser_is_asked_again_if_the_winner_breaks_unseen():
    scheduler = scheduler_for("a/m b/m", hedge_after=1)
    scheduler.on_timer(1)
    [_, cancel] = scheduler.on_output(2)
    assert scheduler.on_end(2, cut(), 2) == []  # Not before the loser has ended.
    assert started(scheduler.on_end(1, Report(error=cancel.error), 2)) == "a retry"


def test_a_losers_text_is_not_continued_if_the_winner_breaks_unseen():
    scheduler = racing(continuations=1)
    scheduler.on_output(2)
    scheduler.on_end(2, cut(), 2)
    [start] = scheduler.on_end(1, cut("Lost", is_committed=False), 2)
    assert (start.purpose, start.prefill) == ("retry", None)


def test_nothing_starts_after_the_client_has_output():
    scheduler, report = scheduler_for("a/m b/m", retries=2), cut("Half")
    scheduler.on_output(1)
    assert scheduler.on_end(1, report, 1) == [Fail(report.error)]


def test_an_answer_is_continued_by_its_own_model_alone():
    scheduler, first = scheduler_for("a/m b/other c/m", continuations=5), cut("One")
    [start] = scheduler.on_end(1, first, 1)
    assert (started([start]), start.prefill) == ("c continuation", first.prefill)
    assert started(scheduler.on_end(2, Report(is_declined=True), 1)) == "a continuation"
    assert scheduler.on_end(3, Report(is_declined=True), 1) == [Fail(first.error)]


def test_a_target_that_declines_uses_no_continuation_up():
    scheduler, first = scheduler_for("a/m b/m", continuations=1), cut("One")
    scheduler.on_end(1, first, 1)
    assert started(scheduler.on_end(2, Report(is_declined=True), 1)) == "a continuation"
    assert scheduler.on_end(3, cut("One two"), 1) == [Fail(first.error)]


def test_a_resting_target_continues_last():
    health = Health()
    limited = vendor_error("Slow down.", 429)
    limited.headers["retry-after"] = "200"
    scheduler_for("b/m c/m", health=health).on_end(1, Report(error=limited), 0)
    scheduler = scheduler_for("a/m b/m", health=health, continuations=1)
    assert started(scheduler.on_end(1, cut("One"), 1)) == "a continuation"


def test_a_target_that_asked_for_a_wait_is_not_asked_to_continue():
    scheduler, first = scheduler_for("a/m", continuations=1), cut("One")
    first.error.headers["retry-after"] = "5"
    assert scheduler.on_end(1, first, 1) == [Fail(first.error)]


def test_a_continuation_is_not_mended():
    scheduler, first = scheduler_for("a/m", continuations=1), cut("One")
    scheduler.on_end(1, first, 1)
    assert scheduler.on_end(2, refused("mend", 1, 2), 1) == [Fail(first.error)]


def test_a_hedge_waits_for_its_targets_backoff():
    scheduler = scheduler_for("a/m b/m", hedge_after=0.1, retries=1)
    assert started(scheduler.on_end(1, cut(), 0)) == "b retry"
    assert scheduler.on_timer(0.2) == [] and started(scheduler.on_timer(0.5)) == "a hedge"


def test_a_models_bad_answers_do_not_rest_its_target():
    health = Health()
    for _ in range(3):
        leak = Report(error=bad_answer("upstream_leaked_call", "It leaked."))
        scheduler_for("a/m b/m", health=health).on_end(1, leak, 0)
    assert not health.resting(0)


def test_a_continuation_is_not_hedged():
    scheduler = scheduler_for("a/m b/m c/m", hedge_after=1, continuations=1)
    scheduler.on_output(1)
    assert started(scheduler.on_end(1, cut("One"), 0.5)) == "b continuation"
    assert scheduler.wake_at is None and scheduler.on_timer(9) == []


def test_a_restart_keeps_nothing_of_a_failed_continuation():
    scheduler = scheduler_for("a/m b/other", continuations=1)
    scheduler.on_end(1, cut("One", is_committed=False), 1)
    [start] = scheduler.on_end(2, Report(error=vendor_error("No prefill.", 400)), 1)
    assert (started([start]), start.prefill) == ("b retry", None)
    assert started(scheduler.on_end(3, refused("mend", 1, 2), 1)) == "b mend"


def test_a_start_carries_its_own_targets_mends():
    scheduler = scheduler_for("a/m b/m")
    assert scheduler.on_end(1, refused("one", 1, 2), 0)[0].mends == ("one",)
    assert scheduler.on_end(2, refused("two", 2, 3), 0)[0].mends == ("one", "two")
    assert scheduler.on_end(3, cut(), 0)[0].mends == ()


def test_two_mends_cannot_undo_each_other():
    scheduler, back = scheduler_for("a/m"), refused("back", 2, 1)
    assert started(scheduler.on_end(1, refused("there", 1, 2), 0)) == "a mend"
    assert scheduler.on_end(2, back, 0) == [Fail(back.error)]


def test_mends_are_bounded():
    scheduler = scheduler_for("a/m")
    commands = [scheduler.on_end(n, refused(n, n, n + 1), 0)[0] for n in range(1, MAX_MENDS + 2)]
    assert [type(command) for command in commands] == [Start] * 4 + [Fail]


@pytest.mark.parametrize("report", [cut(), cut("One"), refused("mend", 1, 2), Report(is_empty=True)])
def test_nothing_starts_after_a_stop(report):
    scheduler, left = racing(continuations=1), client_left()
    assert scheduler.on_stop(left, 2) == [Cancel(1, left), Cancel(2, left)]
    assert scheduler.on_end(1, report, 2) == []
    assert scheduler.on_end(2, Report(error=left), 2) == [Fail(left)]
    assert scheduler.on_timer(3) == []


@pytest.mark.parametrize("report", [cut(), cut("One", is_committed=False), refused("mend", 1, 2)])
def test_nothing_starts_after_the_total_timeout(report):
    [command] = scheduler_for("a/m b/m", continuations=1, total_timeout=5).on_end(1, report, 5)
    assert isinstance(command, Fail)


def test_a_backoff_ends_at_the_total_timeout():
    scheduler = scheduler_for("a/m", retries=1, total_timeout=5)
    assert scheduler.on_end(1, cut(), 4.9) == [] and scheduler.wake_at == 5
    assert scheduler.on_timer(5)[0].error.code == "upstream_total_timeout"


@pytest.mark.parametrize(("second", "last"), [(WHOLE, 2), (Report(is_empty=True), 2), (cut(), 1)])
def test_an_empty_answer_stands_only_if_no_attempt_gives_more(second, last):
    scheduler = scheduler_for("a/m b/m")
    assert started(scheduler.on_end(1, Report(is_empty=True), 0)) == "b retry"
    assert scheduler.on_end(2, second, 0)[-1] == Finish(last)


def test_an_empty_answer_does_not_end_one_that_broke():
    scheduler, broken = scheduler_for("a/m b/m"), cut("Half")
    scheduler.on_end(1, Report(is_empty=True), 0)
    scheduler.on_output(2)
    assert scheduler.on_end(2, broken, 0) == [Fail(broken.error)]
