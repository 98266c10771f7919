import json
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.offline import read
from tests.support.properties import words
from tests.support.samples import DONE, chunk


def piece(index=None, call_id=None, name=None, arguments=None):
    return chunk(
        tool_calls=[{"index": index, "id": call_id, "function": {"name": name, "arguments": arguments}}]
    )


def answer(*pieces):
    return read("openai-compatible", b"".join(pieces) + chunk(finish="tool_calls") + DONE)


F, G = ("f", '{"a":1}'), ("g", '{"b":2}')

MANNERS = {
    "numbered from 1": ([piece(1, "x", *F), piece(2, "y", *G)], [F, G]),
    "all with index 0": ([piece(0, "x", *F), piece(0, "y", *G)], [F, G]),
    "no index": ([piece(None, "x", "f", '{"a"'), piece(arguments=":1}"), piece(None, "y", *G)], [F, G]),
    "neither index nor id": ([piece(None, None, *F), piece(None, None, *G)], [F, G]),
    "one name twice, with neither": (
        [piece(None, None, *F), piece(name="f"), piece(arguments=G[1])],
        [F, ("f", G[1])],
    ),
    "one id for two calls": ([piece(0, "x", *F), piece(1, "x", *G)], [F, G]),
    "interleaved": (
        [
            piece(0, "x", "f", '{"a"'),
            piece(1, "y", "g", '{"b"'),
            piece(0, arguments=":1}"),
            piece(1, arguments=":2}"),
        ],
        [F, G],
    ),
    "a name in pieces": (
        [piece(0, "x", "get_"), piece(0, name="time"), piece(0, arguments="{}")],
        [("get_time", "{}")],
    ),
    "a name after the arguments": ([piece(0, "x", None, F[1]), piece(0, name="f")], [F]),
    "the header on every piece": ([piece(0, "x", "f", '{"a"'), piece(0, "x", "f", ":1}")], [F]),
    "a new id on every piece": ([piece(0, "x", "f", '{"a"'), piece(0, "y", None, ":1}")], [F]),
    "arguments again, whole": (
        [piece(0, "x", "f", '{"a"'), piece(0, arguments=":1}"), piece(0, "x", *F)],
        [F],
    ),
    "empty arguments before the real ones": ([piece(0, "x", "f", "{}"), piece(0, arguments=F[1])], [F]),
    "arguments as an object": ([piece(0, "x", "f", {"a": 1})], [F]),
    "null and no arguments": ([piece(0, "x", "f", "null"), piece(1, "y", "g")], [("f", "{}"), ("g", "{}")]),
    "the same call twice": ([piece(0, "x", *F), piece(1, "y", *F)], [F, F]),
}


@pytest.mark.parametrize(("pieces", "calls"), MANNERS.values(), ids=MANNERS)
def test_calls_come_out_whole_in_order_and_with_ids_of_their_own(pieces, calls):
    outcome = answer(*pieces)
    assert (outcome.calls, outcome.finish) == (calls, "tool_calls")
    assert len(set(outcome.call_ids)) == len(calls) and all(outcome.call_ids)


@pytest.mark.parametrize(
    "pieces",
    [
        [piece(0, "x", None, F[1])],
        [piece(0, "x", *F), piece(0, arguments=G[1])],
        [piece(0, "x", "f", F[1] + G[1])],
        [piece(0, "x", *F), piece(0, "x", "f", G[1])],
        [piece(0, "x", *F), piece(0, arguments=',"workdir":"/x"}')],
        [piece(0, "x", *F), piece(0, arguments='{"a"')],
        [piece(0, "x", *F), piece(0, arguments='{"a":true}')],
    ],
    ids=["no name", "two sets", "in one piece", "under one header", "a tail", "half a copy", "true is not 1"],
)
def test_a_call_that_would_take_a_guess_is_an_error(pieces):
    assert answer(*pieces).code == "upstream_malformed"


@given(words, st.data())
def test_arguments_survive_any_fragments_and_never_pass_for_whole_when_short(words, data):
    text = json.dumps({"words": words, "more": [{}, None]}, ensure_ascii=False)
    cuts = sorted(data.draw(st.sets(st.integers(1, len(text) - 1), min_size=1)))
    pieces = [piece(0, arguments=text[start:end]) for start, end in pairwise([0, *cuts, len(text)])]
    assert answer(piece(0, "x", "f"), *pieces).calls == [("f", text)]
    assert answer(piece(0, "x", "f"), *pieces[:-1]).finish == "length"
