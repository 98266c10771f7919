"""The fields of a request's log line that come from all of its attempts."""

from adapters.deltas import Usage
from adapters.errors import truncated
from app.observability.record import Record
from app.observability.request_log import request_line
from app.results import AttemptResult


def attempt(**facts):
    return AttemptResult(upstream="u", vendor="v", model="m", started=0, ended=1, **facts)


def test_a_later_attempt_adds_to_what_an_earlier_one_left():
    cut = truncated("cut")
    attempts = [
        attempt(error=cut, usage=Usage(3, 1), network_silence=2, content_silence=4, repairs={"bare_json": 1}),
        attempt(error=cut),
        attempt(usage=Usage(5, 6), network_silence=1, content_silence=1, repairs={"bare_json": 2}),
    ]
    line = request_line(Record("/v1/chat/completions", attempts=attempts))
    assert (line["prompt_tokens"], line["completion_tokens"], line["usage_partial"]) == (8, 7, True)
    assert (line["network_silence"], line["content_silence"], line["repairs"]) == (2, 4, {"bare_json": 3})


def test_a_zero_is_a_value_and_a_flag_that_is_off_is_none():
    line = request_line(Record("/v1/chat/completions", attempts=[attempt(usage=Usage(0, 0))]))
    assert (line["prompt_tokens"], line["completion_tokens"], line["network_silence"]) == (0, 0, 0)
    assert None not in line.values() and line.keys().isdisjoint(
        ("usage_partial", "account_refused", "detached")
    )
