"""Claude Code and Anthropic's SDKs, with an upstream of every protocol."""

import json
from itertools import takewhile

import pytest

from tests.clients.protocols import PROTOCOLS, Chat
from tests.clients.test_clients import ANSWER, CITIES, WORDS
from tests.clients.vendors import Gemini
from tests.support.upstream import CUT, Script

CLAUDE_CODE = "claude-code-messages"

only_claude_code = pytest.mark.parametrize("client", [CLAUDE_CODE])


@pytest.fixture(params=[CLAUDE_CODE, "anthropic-python-messages", "anthropic-node-messages"])
def client(request):
    return request.param


@pytest.fixture(params=PROTOCOLS, ids=lambda protocol: protocol.__name__)
def vendor(request):
    return request.param()


@pytest.fixture
def call_for(client, tmp_path):
    def call(city):
        if client != CLAUDE_CODE:
            return "get_weather", {"city": city}
        (note := tmp_path / city).write_text(f"Sunny in {city}")
        return "Read", {"file_path": str(note)}

    return call


def cut_short(vendor):
    """The events before the last word."""
    pairs = zip(vendor.says(*WORDS), vendor.says(*WORDS[:-1], "or not."), strict=True)
    return [*(event for event, _ in takewhile(lambda pair: pair[0] == pair[1], pairs)), CUT]


def refusal_of(vendor):
    return json.dumps({"error": vendor.too_long}).encode()


def test_a_tool_loop_of_two_rounds_completes(run, vendor, upstream, call_for):
    """Both rounds have the same call ids, which Claude Code would take for one call."""
    for cities in (CITIES, ["Lima"]):
        upstream.play(*vendor.calls(list(map(call_for, cities))))
    upstream.play(*vendor.says(*WORDS))
    outcome = run(tools=True)
    assert (outcome.error, outcome.answer, len(upstream.requests)) == (None, ANSWER, 3)
    last = upstream.requests[-1].body.decode()
    assert [last.count(f"Sunny in {city}") for city in (*CITIES, "Lima")] == [1, 1, 1]
    assert not vendor.signature or last.count(vendor.signature) == 2


def test_a_cut_stream_is_an_error(run, vendor, upstream):
    upstream.play(*cut_short(vendor))
    outcome = run()
    assert outcome.answer is None
    assert "before the answer" in outcome.error


@only_claude_code
def test_claude_code_asks_again_after_a_cut(run, vendor, upstream):
    upstream.play(*cut_short(vendor))
    upstream.play(*vendor.says(*WORDS))
    outcome = run()
    assert (outcome.error, outcome.answer, len(upstream.requests)) == (None, ANSWER, 2)


def test_a_prompt_that_is_too_long_is_named(run, vendor, upstream):
    upstream.play(refusal_of(vendor), status=400)
    outcome = run()
    assert outcome.answer is None
    assert "prompt is too long" in outcome.error.lower()


@only_claude_code
@pytest.mark.parametrize("vendor", [Chat(), Gemini()], ids=["Chat", "Gemini"])
def test_claude_code_compacts_when_the_history_outgrows_the_model(run, vendor, upstream, call_for):
    summary = "<summary>The weather was looked up.</summary>"
    script = [Script(vendor.calls([call_for(city)])) for city in CITIES]
    script += [Script([refusal_of(vendor)], 400), Script(vendor.says(summary)), Script(vendor.says(*WORDS))]
    upstream.respond = lambda _: script.pop(0)
    assert run(tools=True).answer == ANSWER
    last = upstream.requests[-1].body
    assert b"The weather was looked up." in last and b"Sunny in Oslo" in upstream.requests[-2].body
