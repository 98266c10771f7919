"""Answers whose upstream breaks, over real sockets."""

import json
import random

import pytest

from tests.support.answers import APIS, ask
from tests.support.gateway import Gateway
from tests.support.prefill import FORMS, Model, prefill_of, table_for
from tests.support.samples import (
    DONE,
    WEATHER,
    anthropic_block,
    anthropic_message,
    anthropic_stream,
    call,
    chat_stream,
    chunk,
    sse,
)
from tests.support.upstream import CUT, Script

BUSY = Script([b'{"error": {"message": "Busy."}}'], 503)


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    config = 'stream = { retries = 0, continuations = 3 }\naliases."pair-*" = ["vllm/*", "partial/*"]\n'
    with Gateway(
        config + "".join(table_for(form, shared_upstream.url) for form in (*FORMS, "none"))
    ) as gateway:
        yield gateway


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("form", FORMS)
def test_cut_at_any_byte_the_text_is_whole_or_an_error(gateway, upstream, form, api):
    continued = 0
    for seed in range(40):
        upstream.requests.clear()
        upstream.respond = model = Model(form, random.Random(f"{form} {api} {seed}"))
        answer = ask(gateway, api, f"{form}/claude-sonnet-4-5", stream=seed % 4 > 0)
        if answer.error:
            assert model.text.startswith(answer.text) and "upstream" in answer.error, seed
        else:
            assert answer.text == model.text, seed
            continued += any(map(prefill_of, upstream.requests))
    assert continued >= 10


def test_another_target_goes_on_under_the_same_id_with_a_lower_limit(gateway, upstream):
    usage = {"prompt_tokens": 9, "completion_tokens": 4}
    upstream.play(chunk("One two ") + sse({"choices": [], "usage": usage}), CUT)
    rest = (chunk(" three", finish="stop") + sse({"choices": [], "usage": usage})).replace(b"c1", b"c2")
    upstream.play(rest + DONE)
    answer = ask(gateway, "chat", "pair-m", max_tokens=50, stream_options={"include_usage": True})

    assert (answer.text, answer.error) == ("One two three", None)
    assert {event["id"] for event in answer.events} == {"c1"}
    assert json.dumps(answer.events).count('"role"') == 1
    assert answer.events[-1]["usage"] == {"prompt_tokens": 9, "completion_tokens": 8, "total_tokens": 17}
    second = upstream.requests[1]
    assert (second.path.split("/")[1], second.json["max_tokens"]) == ("partial", 46)
    assert second.json["messages"][-1] == {"role": "assistant", "content": "One two", "partial": True}
    assert gateway.log_line(answer.request_id)["continuations"] == 1


def test_the_continuation_may_call_a_tool(gateway, upstream):
    upstream.play(chunk("I will look."), CUT)
    upstream.play(chunk(tool_calls=[{"index": 0, **call("a")}], finish="tool_calls") + DONE)
    answer = ask(gateway, "chat", "vllm/m", stream=False, tools=[WEATHER])
    message = answer.events[0]["choices"][0]["message"]
    assert (message["content"], message["tool_calls"]) == ("I will look.", [call("a")])


@pytest.mark.parametrize(
    ("model", "first", "fields"),
    [
        ("none/m", chunk("Half"), {}),
        ("anthropic/claude-opus-4-6", anthropic_stream(["Half"]).partition(b"event: message_delta")[0], {}),
        ("vllm/m", chunk(reasoning_content="Hm.") + chunk("Half"), {}),
        ("vllm/m", chunk("Half") + chunk(tool_calls=[{"index": 0, **call("a", '{"ci')}]), {}),
        ("vllm/m", chunk("Half") + chunk(refusal="No"), {}),
        ("vllm/m", chunk("Half"), {"n": 2}),
        ("vllm/m", chunk("Half"), {"logprobs": True}),
        ("vllm/m", chunk("Half"), {"response_format": {"type": "json_object"}}),
        ("vllm/m", chunk("Half"), {"max_tokens": 1}),
        ("vllm/m", chunk("Half") + sse({"error": {"message": "Bad.", "code": 400}}), {}),
    ],
)
def test_what_cannot_be_continued_honestly_is_an_error(gateway, upstream, model, first, fields):
    upstream.play(first, CUT)
    answer = ask(gateway, "chat", model, **fields)
    assert (answer.text, bool(answer.error), len(upstream.requests)) == ("Half", True, 1)


@pytest.mark.parametrize(
    ("model", "second"),
    [
        ("vllm/m", BUSY),
        ("vllm/m", Script([b'{"error": {"message": "No prefill here."}}'], 400)),
        ("vllm/m", Script([chunk(reasoning_content="The user asks") + chat_stream(["Hello!"])])),
        ("mistral/m", Script([chat_stream(["The first half of another answer"])])),
        ("llamacpp/m", Script([chat_stream(["The first half of another answer"])])),
    ],
)
def test_a_continuation_that_fails_or_begins_again_leaves_the_first_error(gateway, upstream, model, second):
    first = Script([chunk("The first half of it"), CUT])
    upstream.respond = lambda request: second if prefill_of(request) else first
    answer = ask(gateway, "chat", model)
    assert (answer.text, answer.events[-1]["error"]["code"]) == ("The first half of it", "upstream_truncated")


def test_half_a_character_is_not_continued(gateway, upstream):
    upstream.play(chunk("Hello @").replace(b"@", rb"\ud83c"), CUT)
    upstream.play(chat_stream(["🌍"]))
    answer = ask(gateway, "chat", "vllm/m")
    assert (answer.text, bool(answer.error), len(upstream.requests)) == ("Hello \ufffd", True, 1)


def test_a_continuation_cites_places_in_the_whole_text(gateway, upstream):
    def block(index, text, *more):
        return anthropic_block(
            index, {"type": "text", "text": ""}, {"type": "text_delta", "text": text}, *more
        )

    cited = {"type": "citations_delta", "citation": {"url": "https://example.com/oslo"}}
    upstream.play(anthropic_stream(["It is "]).partition(b"event: content_block_stop")[0], CUT)
    upstream.play(anthropic_message(block(0, " in "), block(1, "Oslo", cited), block(2, ".")))
    [choice] = ask(gateway, "chat", "anthropic/claude-sonnet-4-5", stream=False).events[0]["choices"]
    message = choice["message"]
    assert message["content"] == "It is in Oslo."
    for place in message["annotations"][0]["url_citation"], message["citations"][0]:
        assert message["content"][place["start_index"] : place["end_index"]] == "Oslo"


@pytest.mark.parametrize("form", ["anthropic", "vllm"])
@pytest.mark.parametrize(
    ("api", "openings"),
    [
        ("messages", ["message_start", "content_block_start"]),
        ("responses", ["response.created", "response.output_item.added", "response.content_part.added"]),
    ],
)
def test_the_seam_opens_no_second_message_or_block(gateway, upstream, form, api, openings):
    stream_of = anthropic_stream if form == "anthropic" else chat_stream
    upstream.play(stream_of(["One", "CUT"]).partition(b"CUT")[0], CUT)
    upstream.play(stream_of([" two"]))
    answer = ask(gateway, api, f"{form}/claude-sonnet-4-5")
    assert (answer.text, answer.error) == ("One two", None)
    assert [event["type"] for event in answer.events if event["type"] in openings] == openings


def test_the_setting_bounds_the_attempts(gateway, upstream):
    upstream.play(chunk("more"), CUT)
    answer = ask(gateway, "chat", "vllm/m")
    assert (answer.text, bool(answer.error), len(upstream.requests)) == ("more" * 4, True, 4)
