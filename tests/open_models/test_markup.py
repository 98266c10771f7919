"""Properties of the grammars: calls come back as they were written, and all other text byte for byte."""

import gc
import json
import sys
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.tools.markup import finder
from app.tools.markup.families import FAMILIES, MARKERS, TOKENS
from app.tools.markup.finder import Finder
from tests.open_models.writing import NAMES, WRITERS, answer, whole

for_each_family = settings(max_examples=settings().max_examples // 5)

# A closer is followed by a word, since one that a valid tag follows does end its value.
CLOSERS = ["</parameter>", "</function>", "</tool_call>", "</arg_value>", "</invoke>", "</｜DSML｜parameter>"]
HARD = [
    *(f"{closer} so" for closer in [*CLOSERS, "<|close|>argument<|sep|>", "<tool_call|>", "<|call|>"]),
    *(
        "\n",
        "\r\n",
        " ",
        "\\",
        '"',
        "'",
        "}",
        "]",
        "{",
        "```",
        "&amp;",
        "<",
        "海",
        "😀",
        "007",
        "null",
        "[TOOL_CALLS]",
    ),
]
strings = st.lists(st.sampled_from(HARD) | st.text(max_size=4), max_size=5).map("".join)
integers = st.integers(-(10**30), 10**30)
arguments = st.fixed_dictionaries(
    {},
    optional={
        "text": strings,
        "note": strings,
        "count": integers,
        "ratio": st.none() | st.floats(allow_nan=False, allow_infinity=False),
        "flag": st.booleans(),
        "tags": st.lists(strings, max_size=2),
        "owner": st.fixed_dictionaries({}, optional={"name": strings, "age": integers}),
    },
)
calls = st.lists(st.tuples(st.sampled_from(NAMES), arguments), min_size=1, max_size=3)
openings = st.sampled_from(
    ["", "So:\n", "A stray ` here. ", "If a < b, [then] `c`.", "```\n<tool_call>\n```\n"]
)


def cutters(data):
    def anywhere(text):
        cuts = data.draw(st.sets(st.integers(0, len(text)), max_size=8))
        return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]

    return [whole, list, anywhere]


def test_every_marker_begins_with_a_character_that_the_quick_look_knows():
    assert {marker[0] for marker in MARKERS} == set("<[]")


def test_every_family_has_a_writer_here():
    named = {answer(write([("save", {})])).error.message for write in WRITERS.values()}
    assert all(any(f"in {family.name} markup" in message for message in named) for family in FAMILIES)


@pytest.mark.parametrize("family", WRITERS)
@for_each_family
@given(calls, openings, st.booleans(), st.data())
def test_calls_come_back_as_they_were_written(family, calls, opening, is_reasoning, data):
    markup = WRITERS[family](calls)
    opening = opening.replace("` here. ", "` here.\n") if "`" in markup else opening
    for cut in cutters(data):
        got = answer(
            **{"reasoning" if is_reasoning else "text": opening + markup}, cut=cut, leaked_calls="lift"
        )
        assert (got.code, got.finish, got.reasoning + got.text) == (None, "tool_calls", opening)
        assert json.dumps([(name, json.loads(text)) for name, text in got.calls]) == json.dumps(calls)


@pytest.mark.parametrize("family", WRITERS)
@for_each_family
@given(calls, st.sampled_from(["````\n{}", "~~~~ xml\n{}\n", "{} is the form.", "So `{}`"]), st.data())
def test_calls_that_are_quoted_or_followed_by_prose_are_text(family, calls, around, data):
    text = around.replace("{}", WRITERS[family](calls).replace("`" * 4, "").replace("~" * 4, ""))
    for cut in cutters(data):
        got = answer(text, cut=cut, leaked_calls="lift")
        assert (got.code, got.finish, got.text, got.calls) == (None, "stop", text, [])


@pytest.mark.parametrize("family", WRITERS)
def test_a_call_that_is_cut_anywhere_is_never_completed(family):
    call = ("save", {"text": "a b", "count": 12})
    markup = WRITERS[family]([call])
    for end in range(len(markup)):
        for finish in ("stop", "length"):
            got = answer(markup[:end], finish=finish, cut=whole, leaked_calls="lift")
            if got.calls:
                assert [(name, json.loads(text)) for name, text in got.calls] == [call]
            elif finish == "length" or not got.code:
                assert (got.text, got.finish) == (markup[:end], finish)
                assert finish == "length" or "a b" not in got.text or got.text.endswith("</invoke>]")
            else:
                assert (got.code, got.text) == ("upstream_invalid_call", "")


FRAGMENTS = [
    *sorted(TOKENS),
    *CLOSERS,
    *(write([("save", {"text": "a"})]) for write in WRITERS.values()),
    *(
        "save",
        "other",
        '{"name": "save"',
        ', "arguments": ',
        "<parameter=text>",
        "<arg_key>",
        "call:",
        '<|"|>',
    ),
    *"{}[]<>\"'`~\n :,\\a",
    *("```", "~~~", "\n\n"),
]


@settings(max_examples=settings().max_examples * 3)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=12).map("".join), st.data())
def test_any_markup_has_one_result_and_text_that_is_no_leak_is_unchanged(text, data):
    results = [answer(text, cut=cut, leaked_calls="lift") for cut in cutters(data)]
    first, *others = [(got.text, got.calls, got.code) for got in results]
    assert others == [first, first]
    said, made, code = first
    assert code in (None, "upstream_invalid_call")
    assert text.startswith(said) if made or code else said == text


def steps_for(text):
    """Calls of Python functions, which unlike time do not depend on the machine."""
    steps = 0

    def count(*_):
        nonlocal steps
        steps += 1

    found = Finder(NAMES.__contains__)
    gc.disable()  # The finalizers of other tests' garbage would be counted too.
    sys.setprofile(count)
    try:
        found.feed(text)
        found.end()
    finally:
        sys.setprofile(None)
        gc.enable()
    return steps


BEGUN = [
    '<tool_call>{"name": "save", "arguments": {"a": "',
    "<function=save><parameter=a>",
    "`a <tool_call>x ",
]


@pytest.mark.parametrize("opener", [*sorted(MARKERS), *BEGUN])
def test_work_grows_in_proportion_to_a_text_of_openers(opener):
    assert steps_for(opener * 200) < 4.5 * steps_for(opener * 50)


@pytest.mark.parametrize("cut", [whole, list])
def test_markup_past_the_bound_is_text(cut, monkeypatch):
    monkeypatch.setattr(finder, "MAX_HELD", 200)
    for size, is_lifted in ((100, True), (300, False)):
        markup = WRITERS["Qwen XML"]([("save", {"text": "a" * size})])
        got = answer(markup, cut=cut, leaked_calls="lift")
        assert (got.text, bool(got.calls)) == ("" if is_lifted else markup, is_lifted)


@pytest.mark.parametrize("cut", [whole, list])
def test_after_too_many_false_starts_the_rest_is_text(cut, monkeypatch):
    monkeypatch.setattr(finder, "MAX_FALSE_STARTS", 3)
    for count, is_lifted in ((2, True), (3, False)):
        text = "A <tool_call> tag. " * count + WRITERS["Hermes"]([("save", {})])
        assert bool(answer(text, cut=cut, leaked_calls="lift").calls) == is_lifted
