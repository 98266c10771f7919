"""The result never depends on how a vendor cut its text, or a call's arguments, into events."""

import json
from functools import partial
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.offline import adapter_for, read
from tests.support.properties import words
from tests.support.protocols import STREAMS, Written, chat

WAYS = {
    **{vendor: (vendor, stream, "chat") for vendor, stream in STREAMS.items()},
    "a header on every piece": ("openai-compatible", partial(chat, repeats_header=True), "chat"),
    "native Messages": ("anthropic", STREAMS["anthropic"], "messages"),
    "native Responses": ("openai-responses", STREAMS["openai-responses"], "responses"),
}
BLANKS = ["", " ", "\n", "{}", "{ }", "{" + " " * 20 + "}", "null"]
STRAYS = [',"workdir":"/x"}', "}", "]", '{"other":1}', '{"w', "nul", "{", "x", '"', "{" + " " * 70 + "}"]

for_each_way = settings(max_examples=settings().max_examples // 4)
prose = words.map("".join)
objects = st.builds(
    lambda words, n: json.dumps({"w": words, "n": [n, {}]}, ensure_ascii=False), words, st.integers()
)
blanks = st.lists(st.sampled_from(BLANKS), max_size=2).map("".join)


@st.composite
def sound_arguments(draw):
    """As they are written, and as they are meant."""
    meant = draw(objects)
    again = draw(st.sampled_from(["", meant, json.dumps(json.loads(meant), indent=1, sort_keys=True)]))
    return draw(blanks) + meant + draw(blanks) + again + draw(blanks), meant


any_arguments = st.lists(
    objects | objects.map(lambda text: text[:-3]) | st.sampled_from(BLANKS + STRAYS), max_size=4
).map("".join)


def cutters(data):
    def anywhere(text):
        cuts = data.draw(st.sets(st.integers(0, len(text)), max_size=6))
        return [text[start:end] for start, end in pairwise([0, *sorted(cuts), len(text)])]

    return [lambda text: [text], list, anywhere]


def results(way, data, reasoning, text, arguments, hold="nothing", **options):
    vendor, stream, api = WAYS[way]
    for cut in cutters(data):
        calls = [(f"tool_{number}", cut(each)) for number, each in enumerate(arguments)]
        got = read(
            adapter_for(vendor, **options),
            stream(Written(cut(reasoning), cut(text), calls)),
            api=api,
            hold=hold,
        )
        yield got.reasoning, got.text, got.code or (got.calls, got.finish)


@pytest.mark.parametrize("way", WAYS)
@for_each_way
@given(prose, prose, st.lists(sound_arguments(), min_size=1, max_size=3), st.data())
def test_a_sound_answer_arrives_as_it_was_meant(way, reasoning, text, arguments, data):
    calls = [(f"tool_{number}", meant) for number, (_, meant) in enumerate(arguments)]
    for result in results(way, data, reasoning, text, [written for written, _ in arguments]):
        assert result == (reasoning, text, (calls, "tool_calls"))


@pytest.mark.parametrize("way", WAYS)
@for_each_way
@given(objects, blanks, st.sampled_from(STRAYS[:-1]), st.data())
def test_anything_else_after_whole_arguments_is_an_error(way, whole, blank, stray, data):
    for result in results(way, data, "", "", [whole + blank + stray]):
        assert result == ("", "", "upstream_malformed")


@pytest.mark.parametrize("way", WAYS)
@for_each_way
@given(st.lists(any_arguments, min_size=1, max_size=2), st.sampled_from(["nothing", "calls"]), st.data())
def test_any_arguments_have_one_result(way, arguments, hold, data):
    first, *others = results(way, data, "Hm.", "So.", arguments, hold)
    assert others == [first, first]


@pytest.mark.parametrize("think_tags", ["tagged", "open"])
@given(st.lists(st.sampled_from(["<think>", "</think>", "<", "</th", "\n", " " * 60, "a"])), st.data())
def test_think_tags_have_one_result(think_tags, parts, data):
    first, *others = results("openai-compatible", data, "", "".join(parts), [], think_tags=think_tags)
    assert others == [first, first]
