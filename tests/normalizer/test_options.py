import json
from itertools import accumulate, pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.offline import adapter_for, read
from tests.support.properties import words
from tests.support.samples import DONE, chat_stream, chunk


def answer(body, **options):
    return read(adapter_for("openai-compatible", **options), body)


@pytest.mark.parametrize(
    ("mode", "text", "reasoning", "content"),
    [
        ("tagged", "\n<think>\n1 < 2</thin.</think>\n\nYes.", "1 < 2</thin.", "Yes."),
        ("tagged", "Write <think> and </think>.", "", "Write <think> and </think>."),
        ("tagged", "<think>a</think>b<think>c</think>", "a", "b<think>c</think>"),
        ("tagged", " <thin", "", " <thin"),
        ("tagged", "<think>never closed </th", "never closed </th", ""),
        ("open", "Hmm.</think>Yes.", "Hmm.", "Yes."),
        ("open", "<think>Hmm.</think>Yes.", "Hmm.", "Yes."),
        ("open", "</think>\nYes.", "", "Yes."),
        ("off", "<think>a</think>b", "", "<think>a</think>b"),
    ],
)
@given(data=st.data())
def test_think_tags_become_reasoning_however_they_are_split(mode, text, reasoning, content, data):
    cuts = sorted(data.draw(st.sets(st.integers(0, len(text)))))
    body = chat_stream([text[start:end] for start, end in pairwise([0, *cuts, len(text)])])
    for stream in (body, body.removesuffix(DONE)):
        outcome = answer(stream, think_tags=mode)
        assert (outcome.reasoning, outcome.text, outcome.finish) == (reasoning, content, "stop")


def test_a_tag_may_be_split_where_every_chunk_has_a_finish():
    body = b"".join(chunk(text, "stop") for text in ("<th", "ink>a</th", "ink>b")) + DONE
    outcome = answer(body, think_tags="tagged")
    assert (outcome.reasoning, outcome.text) == ("a", "b")


def test_text_is_the_answer_once_the_server_has_set_reasoning_apart_itself():
    outcome = answer(chunk(reasoning_content="a") + chat_stream(["b"]), think_tags="open")
    assert (outcome.reasoning, outcome.text) == ("a", "b")


def test_half_a_tag_is_not_lost_when_the_stream_is_cut():
    outcome = answer(chunk("<think>a</th"), think_tags="tagged")
    assert (outcome.reasoning, outcome.code) == ("a</th", "upstream_truncated")


@given(words)
def test_cumulative_text_is_said_once(words):
    assert answer(chat_stream([*accumulate(words), ""]), cumulative_text=True).text == "".join(words)


def test_text_that_repeats_is_left_alone_without_the_option():
    assert answer(chat_stream(["ha", "haha"])).text == "hahaha"


def test_cumulative_text_that_was_rewritten_is_an_error():
    outcome = answer(chat_stream(["one", "two"]), cumulative_text=True)
    assert (outcome.text, outcome.code) == ("one", "upstream_malformed")


def test_cumulative_text_may_be_cut_inside_a_surrogate_pair():
    events = (json.dumps({"choices": [{"delta": {"content": text}}]}) for text in ("a\ud83c", "a🌍b"))
    body = "".join(f"data: {event}\n\n" for event in events).encode() + chat_stream([])
    assert answer(body, cumulative_text=True).text == "a🌍b"


@pytest.mark.parametrize("pieces", [['{"a"', '{"a":1', '{"a":1}'], ['{"a"', ":1", "}"]])
def test_arguments_may_be_cumulative_too_or_not(pieces):
    calls = ([{"index": 0, "id": "c", "function": {"name": "f", "arguments": piece}}] for piece in pieces)
    body = b"".join(chunk(tool_calls=call) for call in calls) + chat_stream([])
    assert answer(body, cumulative_text=True).calls == [("f", '{"a":1}')]
