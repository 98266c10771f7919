"""The policy only compares targets, so a letter can stand for one."""

from collections import defaultdict
from email.utils import formatdate
from time import time

import pytest

from adapters.errors import RequestError
from adapters.replies.vendor_errors import vendor_error
from app.errors import UpstreamTimeoutError
from app.routing.health import Breaker
from app.routing.policy import Policy, retry_after


def refusal(status, wait=None, message="No."):
    error = vendor_error(message, status)
    error.headers |= {"retry-after": str(wait)} if wait else {}
    return error


def too_long():
    return refusal(400, message="prompt is too long: 300000 tokens > 200000 maximum")


def resting(**waits):
    breakers = defaultdict(Breaker)
    for target, wait in waits.items():
        breakers[target].note_failure("healthy", 0, wait)
    return breakers


def fail_all(errors, overflow="", retries=1, breakers=None):
    """The targets in the order in which they were tried, the moment of each try, and the client's error."""
    targets = [target for target in errors if target not in overflow]
    policy = Policy(targets, list(overflow), breakers or resting(), retries, 0)
    order, moments, now = "", [], 0
    while turn := policy.peek(now):
        policy.take(turn)
        now = max(now, turn.not_before)
        order, moments = order + turn.target, [*moments, now]
        policy.note_failure(turn, errors[turn.target], now)
    return order, moments, policy.final_error()


def test_every_target_is_tried_before_any_again_and_later_rounds_back_off():
    order, moments, error = fail_all({"a": refusal(500), "b": refusal(503)}, retries=2)
    assert (order, error.status, error.headers["x-should-retry"]) == ("ababab", 500, "false")
    assert moments[:2] == [0, 0] and 0.25 <= moments[2] <= 0.5 <= moments[4] - moments[2]


@pytest.mark.parametrize(
    "error", [*map(refusal, (401, 402, 403, 404)), RequestError("No images.", "messages")]
)
def test_a_target_that_would_refuse_again_is_passed_but_not_retried(error):
    order, _, final = fail_all({"a": error, "b": refusal(500)})
    assert (order, final) == ("abb", error)


@pytest.mark.parametrize("error", [refusal(400), too_long(), UpstreamTimeoutError("total", "Too slow.")])
def test_what_no_other_target_can_help_ends_the_tries(error):
    order, _, final = fail_all({"a": refusal(500), "b": error, "c": refusal(500)})
    assert (order, final, final.headers) == ("ab", error, {})


def test_a_short_retry_after_is_waited_for_and_a_long_one_goes_to_the_client():
    assert fail_all({"a": refusal(429, wait=4)})[:2] == ("aa", [0, 4])
    order, _, error = fail_all({"a": refusal(429, wait=60), "b": refusal(500)})
    assert (order, error.headers) == ("abb", {"retry-after": "60"})


def test_a_resting_target_is_tried_last():
    errors = {target: refusal(500) for target in "abc"}
    assert fail_all(errors, retries=0, breakers=resting(a=60))[0] == "bca"


def test_when_all_rest_for_long_only_the_first_to_wake_is_tried_once():
    errors = {target: refusal(500) for target in "abc"}
    assert fail_all(errors, breakers=resting(a=60, b=30, c=90))[0] == "b"


def test_a_prompt_that_is_too_long_goes_to_the_overflow_in_place_of_the_rest():
    errors = {"a": refusal(500), "b": too_long(), "c": refusal(500), "x": too_long(), "y": refusal(503)}
    order, _, error = fail_all(errors, overflow="xy")
    assert (order, error.code) == ("abxyy", "context_length_exceeded")


def test_a_hedge_takes_neither_the_running_target_nor_one_that_asked_for_a_wait():
    policy = Policy(["a", "b", "c"], [], resting(b=5), 1, 0)
    assert policy.peek(0, beside="a").target == "c"
    policy.take(policy.peek(0, beside="a"))
    assert policy.peek(0, beside="a") is None


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "2.5"}, 2.5),
        ({"retry-after": "9", "retry-after-ms": "1500"}, 1.5),
        ({"retry-after": "-3"}, 0),
        ({"retry-after": "nan"}, 0),
        ({"retry-after": "soon"}, 0),
    ],
)
def test_retry_after_is_read_in_each_of_its_forms(headers, seconds):
    error = refusal(429)
    error.headers |= headers
    assert retry_after(error) == seconds


def test_retry_after_may_be_a_date():
    assert 3500 < retry_after(refusal(429, wait=formatdate(time() + 3600, usegmt=True))) <= 3600
