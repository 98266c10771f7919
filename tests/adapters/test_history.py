import hashlib
import re
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st

from adapters.base import Endpoint
from adapters.catalog.model_rules import ModelOverride
from adapters.catalog.models import rules_for
from adapters.history.calls import IdRule, arguments_object, fit_calls
from adapters.history.packed_ids import pack, unpack
from adapters.history.pairs import paired
from adapters.history.turns import split_turns
from adapters.request import Message, ToolCall

HERE = Endpoint("vendor", "http://127.0.0.1", issuer="here")
NINE = IdRule(r"[A-Za-z0-9]{9}", prefix="", digits=9)
BLOCKS = [{"type": "thinking", "thinking": "é", "signature": "c2ln"}]


def loop(*ids):
    calls = tuple(ToolCall(call_id, f"tool{at}", "{}") for at, call_id in enumerate(ids))
    return [Message("assistant", calls=calls), *(Message("tool", "ok", call_id=call_id) for call_id in ids)]


def test_an_id_of_version_1_unpacks_for_good():
    stored = (
        "toolu_1__sg1_879665a2_W3sidHlwZSI6InRoaW5raW5nIiwidGhpbmtpbmciOiLDqSIsInNpZ25hdHVyZSI6ImMybG4ifV0"
    )
    assert unpack(stored, "anthropic@api.anthropic.com") == ("toolu_1", BLOCKS)


def test_state_goes_back_only_to_its_issuer():
    packed = pack("call_1", "here", BLOCKS)
    assert re.fullmatch(r"[\w-]+", packed, re.ASCII)
    assert (unpack(packed, "here"), unpack(packed, "elsewhere")) == (("call_1", BLOCKS), ("call_1", []))


@pytest.mark.parametrize(
    "call_id", ["a__sg1_", "a__sg1_00000000_e30", pack("a", "here", BLOCKS)[:-9], "a__sg9_x"]
)
def test_an_id_that_does_not_unpack_is_an_ordinary_id(call_id):
    assert unpack(call_id, "here") == (call_id, [])


def test_state_of_a_former_issuer_comes_back():
    renamed = Endpoint("vendor", "http://127.0.0.1", issuer="new", former_issuer="here")
    assert fit_calls(loop(pack("a", "here", BLOCKS)), renamed, NINE)[0].calls[0].state == BLOCKS


def test_state_past_the_limit_is_left_out():
    small = Endpoint("vendor", "http://127.0.0.1", issuer="here", max_state_bytes=10)
    messages = loop(pack("abcdefghi", "here", BLOCKS))
    assert [fit_calls(messages, endpoint, NINE)[0].calls[0].state for endpoint in (HERE, small)] == [
        BLOCKS,
        [],
    ]


@given(
    st.lists(st.lists(st.sampled_from(["", "abcdefghi", "functions.f:0", "x" * 99]), max_size=4), max_size=4)
)
def test_ids_are_rewritten_in_pairs_without_collisions_and_alike_each_time(rounds):
    messages = [message for ids in rounds for message in loop(*ids)]
    prepared = fit_calls(messages, HERE, NINE)
    calls = [(call.id, call.name) for message in prepared for call in message.calls]
    assert [(m.call_id, m.call_name) for m in prepared if m.role == "tool"] == calls
    assert len(dict(calls)) == len(calls) and all(re.fullmatch(NINE.pattern, call_id) for call_id, _ in calls)
    assert fit_calls(messages + loop("later"), HERE, NINE)[: len(messages)] == prepared


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [('{"a":1}', {"a": 1}), ("", {}), ("null", {}), ('{"a":"cu', {"invalid_arguments": '{"a":"cu'})],
)
def test_earlier_arguments_always_make_an_object(arguments, expected):
    assert arguments_object(ToolCall("id", "f", arguments)) == expected


def test_results_open_one_turn_in_the_order_of_their_calls():
    asked, first, second = loop("a", "b")
    messages = [
        Message("system", "Be brief."),
        Message("user", "Hi"),
        asked,
        second,
        Message("user", "And?"),
        first,
    ]
    system, turns = split_turns(paired(messages), "vendor")
    assert (len(system), [turn.by_model for turn in turns]) == (1, [False, True, False])
    assert (turns[2].results, turns[2].messages) == ([first, second], [Message("user", "And?")])


def test_a_later_instruction_stays_in_its_place_and_a_blank_answer_is_left_out():
    messages = [Message("user", "Hi"), Message("assistant", " "), Message("developer", "In French.")]
    system, [turn] = split_turns(messages, "vendor")
    assert (system, [message.text for message in turn.messages]) == (
        [],
        ["Hi", "<system>\nIn French.\n</system>"],
    )


def test_model_rules_match_a_name_inside_another_and_yield_to_settings():
    model = "us.anthropic.claude-sonnet-4.5-v1:0"
    assert rules_for(model, {}).max_output_tokens == 64_000
    changed = rules_for(model, {"*Sonnet*": ModelOverride(max_output_tokens=5)})
    assert (changed.max_output_tokens, changed.thinking) == (5, "budget")
    assert rules_for("claude-opus-9", {}).thinking == "effort"


def hashes_to_fit(messages):
    with mock.patch.object(hashlib, "sha256", wraps=hashlib.sha256) as sha256:
        fit_calls(messages, HERE, NINE)
    return sha256.call_count


def test_ids_that_take_the_gateways_own_cannot_make_it_search_for_each_call():
    ours = [NINE.fit("a", [""] * number) for number in range(100, 200)]
    assert hashes_to_fit(loop(*ours, *["a"] * 100)) < 300


def test_nor_for_each_result_without_a_call():
    ours = ["a"]
    for _ in range(100):
        ours.append(hashlib.sha256(f"100:{ours[-1]}".encode()).hexdigest()[:9])
    assert hashes_to_fit([*loop(*ours[1:]), *[Message("tool", "ok", call_id="a")] * 100]) < 300
