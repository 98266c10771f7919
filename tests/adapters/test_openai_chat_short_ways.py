"""What only looks like a chunk of plain text, or like a plain message, loses nothing."""

import pytest

from tests.support.offline import build, read
from tests.support.samples import DONE, HI, call, chunk, sse


def stream(*choices):
    return (
        b"".join(sse({"id": "c1", "choices": [choice]}) for choice in choices) + chunk(finish="stop") + DONE
    )


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"delta": {"content": "b", "reasoning": "r"}},
        {"delta": {"content": "b", "tool_calls": [call("a")]}},
        {"delta": {"content": [{"type": "text", "text": "b"}]}},
        {"delta": {"content": None}},
        {"delta": {"refusal": "No."}},
        {"delta": "b"},
        {"delta": None, "text": "said again"},
        {"index": 1},
        {"finish_reason": "length"},
        {"error": {"message": "No."}},
        {"own": 1},
    ],
    ids=str,
)
def test_a_choice_in_openais_own_form_is_read_as_any_other(fields):
    choices = [{"delta": {"content": "a"}}, {"delta": {"content": "b"}} | fields]
    in_full = [{"index": 0, "logprobs": None, "finish_reason": None} | choice for choice in choices]
    outcome = read("openai-compatible", stream(*in_full))
    assert outcome == read("openai-compatible", stream(*choices))
    assert outcome.text.startswith("a")


def test_a_message_of_plain_text_keeps_its_other_fields():
    messages = [HI[0] | {"name": "ann"}, {"role": "assistant", "content": "Hello", "name": "bot"}, *HI]
    assert build("openai-compatible", messages=messages).body["messages"] == messages
