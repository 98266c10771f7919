from app.routing import health
from app.routing.health import Breaker, Health


def fail(breaker, now, retry_after=0):
    admission = breaker.admit(now)
    breaker.release(admission)
    breaker.note_failure(admission, now, retry_after)
    return admission


def rest_from(breaker, now):
    return next(seconds for seconds in range(1000) if not breaker.is_resting(now + seconds))


def test_three_failures_in_a_row_start_a_rest():
    breaker = Breaker()
    rests = [(fail(breaker, 0), rest_from(breaker, 0))[1] for _ in range(3)]
    assert rests == [0, 0, 30]


def test_a_success_starts_the_count_again():
    breaker = Breaker()
    for _ in range(3):
        fail(breaker, 0)
        fail(breaker, 0)
        breaker.note_success()
    assert not breaker.is_resting(0)


def test_a_retry_after_is_a_rest_of_that_length_up_to_five_minutes():
    short, long = Breaker(), Breaker()
    fail(short, 0, retry_after=7)
    fail(long, 0, retry_after=86_400)
    assert (rest_from(short, 0), rest_from(long, 0)) == (7, 300)


def test_each_failed_trial_doubles_the_rest():
    breaker, now, rests = Breaker(), 50, []
    fail(breaker, 0, retry_after=50)
    for _ in range(4):
        assert fail(breaker, now) == "trial"
        rests.append(rest_from(breaker, now))
        now += rests[-1]
    assert rests == [100, 200, 300, 300]


def test_one_request_at_a_time_tries_a_target_until_it_gives_output():
    breaker = Breaker()
    fail(breaker, 0, retry_after=5)
    trial = breaker.admit(5)
    assert (trial, breaker.is_resting(500), breaker.admit(500)) == ("trial", True, "resting")
    breaker.note_output(trial)
    assert breaker.admit(500) == "healthy"


def test_a_trial_whose_client_leaves_makes_way_for_another():
    breaker = Breaker()
    fail(breaker, 0, retry_after=5)
    breaker.release(breaker.admit(5))
    assert breaker.admit(6) == "trial"


def test_output_of_an_attempt_from_before_a_rest_does_not_end_it():
    breaker = Breaker()
    early = breaker.admit(0)
    fail(breaker, 1, retry_after=60)
    breaker.note_output(early)
    assert rest_from(breaker, 1) == 60


def test_the_target_that_was_used_longest_ago_is_forgotten(monkeypatch):
    monkeypatch.setattr(health, "MAX_BREAKERS", 2)
    known = Health()
    a, b, c = (("upstream", "http://address", model, 0) for model in "abc")
    first, second = known.breaker(a), known.breaker(b)
    known.breaker(a)
    known.breaker(c)
    assert known.breaker(a) is first
    assert known.breaker(b) is not second


def test_a_shorter_rest_does_not_cut_a_longer_one_short():
    breaker = Breaker()
    breaker.note_failure("healthy", 0, retry_after=100)
    breaker.note_failure("healthy", 1, retry_after=1)
    assert breaker.is_resting(99)
