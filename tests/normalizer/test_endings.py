import pytest

from adapters.deltas import Finish
from tests.support.offline import read
from tests.support.samples import DONE, chunk, sse

STOP = chunk(finish="stop")
USAGE = sse({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 4}})
OPEN_CALL = chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "f", "arguments": '{"a":'}}])
WHOLE_CALL = chunk(tool_calls=[{"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}])
CUT = "upstream_truncated"

# The body, then how the answer ends if the body ends cleanly, and if it is cut.
ENDINGS = {
    "nothing at all": (b"", CUT, CUT),
    "text alone": (chunk("a"), CUT, CUT),
    "[DONE] alone": (DONE, CUT, CUT),
    "a role and [DONE]": (chunk(role="assistant") + DONE, CUT, CUT),
    "[DONE] after text": (chunk("a") + DONE, "stop", "stop"),
    "[DONE] inside a string": (chunk("data: [DONE]\n\n"), CUT, CUT),
    "a finish that stands alone": (chunk("a") + STOP, "stop", "stop"),
    "an empty answer": (STOP + DONE, "stop", "stop"),
    "a finish beside text": (chunk("a", "stop"), "stop", CUT),
    "a finish beside text, then half an event": (chunk("a", "stop") + chunk("b")[:20], CUT, CUT),
    "a finish on every chunk": (chunk("a", "stop") + chunk("b", "stop"), CUT, CUT),
    "a finish on every chunk, and [DONE]": (chunk("a", "stop") + chunk("b", "stop") + DONE, "stop", "stop"),
    "text after a finish": (chunk("a") + STOP + chunk("b"), CUT, CUT),
    "a filter's verdict after stop": (
        chunk("a") + STOP + chunk(finish="content_filter"),
        *["content_filter"] * 2,
    ),
    "stop after length": (chunk("a", "length") + STOP + DONE, "length", "length"),
    "an unknown reason": (chunk("a") + chunk(finish="tired"), "stop", "stop"),
    "a reason that says abort": (chunk("a") + chunk(finish="aborted") + DONE, "aborted", "aborted"),
    **{
        f"the reason {word}": (chunk("a") + chunk(finish=word) + DONE, word, word)
        for word in ("repetition", "repetition_truncation", "cancelled", "timeout", "engine_overloaded")
    },
    "stop after a call": (WHOLE_CALL + STOP, "tool_calls", "tool_calls"),
    "tool_calls with no call": (chunk("a") + chunk(finish="tool_calls"), *["upstream_invalid_call"] * 2),
    "tool_calls inside arguments": (OPEN_CALL + chunk(finish="tool_calls"), "length", "length"),
    "[DONE] inside arguments": (OPEN_CALL + DONE, CUT, CUT),
}


@pytest.mark.parametrize(("body", "if_clean", "if_cut"), ENDINGS.values(), ids=ENDINGS)
def test_an_answer_has_either_a_finish_or_an_error(body, if_clean, if_cut):
    for is_clean, expected in ((True, if_clean), (False, if_cut)):
        outcome = read("openai-compatible", body, is_clean=is_clean)
        assert {outcome.finish, outcome.code} == {expected, None}


@pytest.mark.parametrize(
    ("repair", "end"), [("missing_finish_reason", DONE), ("unknown_finish_reason", chunk(finish="tired"))]
)
def test_a_guessed_finish_is_a_repair_or_if_strict_an_error(repair, end):
    assert read("openai-compatible", chunk("a") + end).repairs == {repair: 1}
    strict = read("openai-compatible", chunk("a") + end, strict=True)
    assert (strict.text, strict.code) == ("a", "upstream_malformed")


def test_every_choice_that_was_asked_for_has_to_finish():
    first, second = chunk("a") + STOP, chunk("b", index=1) + chunk(finish="length", index=1)
    assert read("openai-compatible", first, choices=2).code == CUT
    deltas = read("openai-compatible", first + second, choices=2).deltas
    assert [(d.choice, d.reason) for d in deltas if isinstance(d, Finish)] == [(0, "stop"), (1, "length")]


def test_usage_is_the_vendors_last_and_never_an_estimate():
    assert read("openai-compatible", chunk("a") + STOP + DONE).usage is None
    early = sse({"choices": [], "usage": {"prompt_tokens": 3, "completion_tokens": 1}})
    usage = read("openai-compatible", early + chunk("a") + STOP + USAGE + DONE).usage
    assert (usage.prompt_tokens, usage.completion_tokens, usage.total_tokens) == (3, 4, 7)


def test_nothing_after_the_terminator_is_read():
    outcome = read("openai-compatible", chunk("a") + STOP + DONE + chunk("b") + b"garbage\n")
    assert (outcome.text, outcome.code) == ("a", None)
