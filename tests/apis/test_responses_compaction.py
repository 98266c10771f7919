"""Compaction and token counts on /v1/responses, and the quick refusal of a WebSocket."""

import json

import pytest
from openai.types.responses import CompactedResponse

from tests.server.wire import last_frame, refusal, upstream_table
from tests.support.gateway import Gateway
from tests.support.responses import (
    USAGE,
    WEATHER,
    check_sequence,
    events_in,
    message,
    responses_stream,
    sent_for,
)
from tests.support.samples import DONE, anthropic_stream, chat_stream, chunk
from tests.support.upstream import CUT

RULE = {"role": "developer", "content": "Be brief."}
HISTORY = [RULE, {"role": "user", "content": "A long story"}]
TRIGGER = {"type": "compaction_trigger"}
VENDORS_OWN = {"type": "compaction", "id": "cmp_1", "encrypted_content": "gAAAAAB"}
CALL = {"index": 0, "id": "c", "function": {"name": "get_weather", "arguments": "{}"}}


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    vendors = {"chat": "openai-compatible", "claude": "anthropic", "openai": "openai-responses"}
    tables = [upstream_table(name, shared_upstream.url, vendor) for name, vendor in vendors.items()]
    with Gateway("".join(['stream.retries = 0\naliases.any = ["chat/m", "openai/m"]\n', *tables])) as running:
        yield running


def post(gateway, path, model, items, **fields):
    return gateway.http.post(f"/v1/responses{path}", json={"model": model, "input": items, **fields})


def test_a_trigger_gets_one_item_that_every_vendor_reads(gateway, upstream):
    upstream.play(chunk(reasoning_content="Hm.") + chat_stream(["We were ", "halfway."]))
    fields = {"stream": True, "tools": [WEATHER], "tool_choice": "required"}
    check_sequence(events := events_in(post(gateway, "", "chat/m", [*HISTORY, TRIGGER], **fields).content))
    [item], asked = events[-1]["response"]["output"], upstream.requests[0].json
    assert (item["type"], asked["tool_choice"], len(asked["tools"])) == ("compaction", "none", 1)
    assert "summary" in asked["messages"][-1]["content"]
    for vendor in "anthropic", "gemini", "openai-responses":
        sent = json.dumps(sent_for(vendor, input=[item]).body)
        assert "We were halfway." in sent and "compaction" not in sent


def test_the_route_keeps_the_instructions_beside_the_summary(gateway, upstream):
    upstream.play(anthropic_stream(["Halfway."]))
    body = post(gateway, "/compact", "claude/m", HISTORY, stream=True).json()
    assert CompactedResponse.model_validate(body | {"output": body["output"][1:]}).usage.output_tokens == 5
    later = sent_for("anthropic", input=body["output"]).body
    assert "Be brief." in str(later["system"]) and "story" not in str(later) and "Halfway." in str(later)


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ([chunk("So far, we", finish="length") + DONE], "compaction_failed"),
        ([chunk("Let me look.", tool_calls=[CALL], finish="tool_calls") + DONE], "compaction_failed"),
        ([chat_stream([" "])], "compaction_failed"),
        ([chunk("So far, we"), CUT], "upstream_truncated"),
    ],
)
def test_what_is_not_a_whole_summary_is_an_error(gateway, upstream, steps, code):
    upstream.play(*steps)
    assert refusal(post(gateway, "/compact", "chat/m", HISTORY)) == (502, code)
    assert refusal(post(gateway, "", "chat/m", [*HISTORY, TRIGGER], stream=True)) == (502, code)


def test_a_cut_summary_falls_back_to_a_vendor_that_compacts_for_itself(gateway, upstream):
    upstream.play(chunk("So far, we"), CUT)
    upstream.play(responses_stream(VENDORS_OWN))
    response = last_frame(post(gateway, "", "any", [*HISTORY, TRIGGER], stream=True).text)["response"]
    assert (response["output"], upstream.requests[1].json["input"]) == ([VENDORS_OWN], [*HISTORY, TRIGGER])
    assert post(gateway, "", "claude/m", [VENDORS_OWN]).status_code == 400


def test_a_responses_upstream_gets_the_route_as_it_is(gateway, upstream):
    compacted = {
        "id": "resp_1",
        "object": "response.compaction",
        "output": [RULE, VENDORS_OWN],
        "usage": USAGE,
    }
    upstream.play(json.dumps(compacted).encode())
    upstream.play(json.dumps(compacted | {"output": []}).encode())
    response = post(gateway, "/compact", "openai/gpt-5", HISTORY, instructions="Hi")
    [sent] = upstream.requests
    assert (response.json(), sent.path) == (compacted, "/openai/responses/compact")
    assert sent.json == {"model": "gpt-5", "input": HISTORY, "instructions": "Hi"}
    assert gateway.log_line(response.headers["x-request-id"])["completion_tokens"] == 5
    assert refusal(post(gateway, "/compact", "openai/gpt-5", HISTORY)) == (502, "upstream_malformed")


def test_a_server_that_ignores_the_trigger_is_an_error(gateway, upstream):
    upstream.play(responses_stream(message("Once upon a time")))
    assert refusal(post(gateway, "", "openai/m", [*HISTORY, TRIGGER])) == (502, "compaction_failed")


def test_a_trigger_in_the_middle_needs_its_answer(gateway):
    assert post(gateway, "", "chat/m", [TRIGGER, *HISTORY]).json()["error"]["param"] == "input"
    items = [*HISTORY, message("Once"), TRIGGER, VENDORS_OWN]
    assert sent_for("openai-responses", input=items).body["input"] == [*HISTORY, VENDORS_OWN]


def test_tokens_are_counted_by_the_vendor_or_estimated(gateway, upstream):
    upstream.play(b'{"input_tokens": 4321, "context_management": null}')
    counted, estimated = (post(gateway, "/input_tokens", model, HISTORY) for model in ("claude/m", "chat/m"))
    assert counted.json() == {"object": "response.input_tokens", "input_tokens": 4321}
    assert (estimated.headers["x-ssegate-estimated"], len(upstream.requests)) == ("true", 1)


def test_a_websocket_is_refused_so_that_its_client_falls_back(gateway):
    upgrade = {"connection": "Upgrade", "upgrade": "WebSocket"}
    assert refusal(gateway.http.get("/v1/responses", headers=upgrade)) == (426, "websocket_not_supported")
    assert gateway.http.get("/v1/responses").status_code == 405
