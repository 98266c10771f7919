import json

import pytest
from anthropic.types.message_create_params import MessageCreateParamsStreaming

from tests.support.offline import adapter_for
from tests.support.outgoing import send
from tests.support.samples import HI, WEATHER, call, result
from tests.support.sdk_types import assert_fits

CLAUDE = "claude-sonnet-4-5"
MARK = {"cache_control": {"type": "ephemeral"}}
CLOCK = {"type": "function", "function": {"name": "clock"}}
MARKED_INSIDE = {"type": "function", "function": WEATHER["function"] | MARK}
SYSTEM = {"role": "system", "content": "Be brief."}
each_host = pytest.mark.parametrize("vendor", ["anthropic", "vertex", "bedrock"])


def agent(calls=1):
    ids = [f"call_{at}" for at in range(calls)]
    asked = {"role": "assistant", "tool_calls": list(map(call, ids))}
    return {"messages": [SYSTEM, *HI, asked, *map(result, ids)], "tools": [WEATHER, CLOCK]}


def auto(vendor, model=CLAUDE, api="chat", **fields):
    return send(adapter_for(vendor, prompt_cache="auto"), model, api, **fields).body


def marks(body):
    """Each mark, as the name of its list and how many blocks of that it covers."""
    lists = {"tools": body.get("toolConfig", body).get("tools", []), "system": body.get("system", [])}
    lists |= {at: message["content"] for at, message in enumerate(body["messages"])}
    return [
        (name, at + ("cache_control" in block))
        for name, blocks in lists.items()
        for at, block in enumerate(blocks)
        if block.keys() & {"cache_control", "cachePoint"}
    ]


@each_host
def test_the_tools_the_system_prompt_and_the_end_are_marked_only_if_asked(vendor):
    assert marks(auto(vendor, **agent())) == [("tools", 2), ("system", 1), (2, 1)]
    assert marks(auto(vendor, api="responses")) == [(0, 1)]
    assert marks(send(vendor, CLAUDE, **agent()).body) == []


@each_host
def test_after_many_calls_the_fourth_mark_is_where_the_last_request_ended(vendor):
    assert marks(auto(vendor, **agent(12))) == [("tools", 2), ("system", 1), (0, 1), (2, 12)]


def test_marks_are_all_that_changes():
    body = auto("anthropic", **agent())
    assert_fits(body, MessageCreateParamsStreaming)
    unmarked = json.dumps(body).replace(f", {json.dumps(MARK)[1:-1]}", "")
    assert json.loads(unmarked) == send("anthropic", CLAUDE, **agent()).body


@each_host
@pytest.mark.parametrize(
    "own", [{"tools": [MARKED_INSIDE]}, {"tools": [WEATHER | MARK]}, {"messages": [SYSTEM | MARK, *HI]}, MARK]
)
def test_a_client_with_a_mark_of_its_own_gets_no_others(vendor, own):
    body = auto(vendor, **agent() | own)
    assert body == send(vendor, CLAUDE, **agent() | own).body
    assert len(marks(body)) + ("cache_control" in body) == 1


@pytest.mark.parametrize(
    "model", ["meta.llama3-3-70b-instruct-v1:0", "anthropic.claude-3-haiku-20240307-v1:0"]
)
def test_a_model_on_bedrock_that_refuses_marks_gets_none(model):
    assert marks(auto("bedrock", model, **agent())) == []


def test_no_cache_point_follows_a_document():
    text = {"type": "file", "file": {"file_data": "data:text/plain;base64,YQ==", "filename": "a.txt"}}
    messages = [{"role": "user", "content": [{"type": "text", "text": "Read it."}, text]}]
    assert marks(auto("bedrock", messages=messages)) == [(0, 1)]


@pytest.mark.parametrize(
    "vendor", ["openai", "openai-responses", "groq", "gemini", "cohere", "ollama", "dashscope"]
)
def test_a_tools_mark_is_named_where_it_is_left_out(vendor):
    sent = send(vendor, "m", tools=[MARKED_INSIDE])
    assert "cache_control" not in json.dumps(sent.body) and sent.dropped == ["tools.cache_control"]
