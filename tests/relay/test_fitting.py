"""What a vendor cannot take, or must not show, from the client to the vendor and back."""

import json

import pytest

from tests.simulation.client import APIS
from tests.simulation.world import gateway_for, upstream
from tests.support.samples import DONE, anthropic_stream, chat_stream, chunk, sse, typed
from tests.support.upstream import FOR_EVER, Script

KEY = "sk-the-operators-own-key"
LONG = f"mcp__harbour_office__{'tide_tables_' * 5}high"
OK = Script([chat_stream(["ok"])])
WORKSPACE = {"anthropic-workspace-id": "wrkspc_1"}


@pytest.fixture(scope="module")
def gateway():
    upstreams = {
        "a": upstream("a", api_key=KEY, headers={"x-title": "harbour-office"}),
        "xai": upstream("xai", "xai"),
        "qwen": upstream("qwen", "qwen", stream={"leaked_calls": "lift"}),
        "azure": upstream("azure", "azure"),
        "claude": upstream("claude", "anthropic"),
        "shared": upstream("shared", "anthropic", forward_headers=[*WORKSPACE]),
        "aws": upstream("aws", "bedrock", headers={"anthropic-beta": "operators"}),
        "items": upstream("items", "openai-responses", api_key=KEY),
        "google": upstream("google", "gemini"),
    }
    aliases = {"guarded": ["google/gemini-2.5-flash", "a/m"]}
    return gateway_for({"stream": {"retries": 0}, "upstreams": upstreams, "aliases": aliases})


def refusal(message, status=400):
    return Script([json.dumps({"error": {"message": message}}).encode()], status)


def function(name):
    return [{"type": "function", "function": {"name": name, "parameters": {}}}]


def test_the_answer_ends_at_a_stop_sequence_and_the_upstream_is_closed(world):
    world.script(xai=Script([chunk("Gulls E"), chunk("ND more"), FOR_EVER]))
    client = world.ask("xai/grok-4.6", stop="END")
    assert (client.read().text, client.content.endswith(DONE)) == ("Gulls ", True)
    world.wait(5)
    assert "stop" not in world.requests[0].json and world.requests[0].was_left


@pytest.mark.parametrize("leaks", [False, True])
def test_a_call_comes_back_under_the_clients_name(world, leaks):
    def respond(sent):
        call = {"name": sent.json["tools"][0]["function"]["name"], "arguments": "{}"}
        leak = f"<tool_call>{json.dumps(call | {'arguments': {}})}</tool_call>"
        said = chunk(leak) if leaks else chunk(tool_calls=[{"index": 0, "id": "c", "function": call}])
        return Script([said + chunk(finish="stop") + DONE])

    world.script(qwen=respond)
    client = world.ask("qwen/m", stream=False, tools=function(LONG))
    [call] = json.loads(client.content)["choices"][0]["message"]["tool_calls"]
    assert call["function"]["name"] == LONG and LONG.encode() not in world.requests[0].body


def test_arguments_come_back_under_the_clients_names_for_the_parameters(world):
    def respond(sent):
        top, _ = sent.json["tools"][0]["function"]["parameters"]["properties"]
        pieces = [{"name": "f"}, *({"arguments": each} for each in json.dumps({top: 1, "plain": "a"}))]
        said = b"".join(chunk(tool_calls=[{"index": 0, "function": piece}]) for piece in pieces)
        return Script([said + chunk(finish="tool_calls") + DONE])

    world.script(a=respond)
    tool = {"name": "f", "parameters": {"properties": {"$top": {}, "plain": {}}}}
    client = world.ask("a/claude-sonnet-4-5", stream=False, tools=[{"type": "function", "function": tool}])
    [call] = json.loads(client.content)["choices"][0]["message"]["tool_calls"]
    assert call["function"]["arguments"] == '{"$top": 1, "plain": "a"}'
    assert b'"$top"' not in world.requests[0].body


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("stream", [True, False])
def test_the_key_is_blotted_out_of_all_but_the_output(world, api, stream):
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "billed_to": KEY}
    echo = {"id": KEY, "model": "harbour-office-7b", "debug": {KEY: [f"Bearer {KEY}"]}, "choices": []}
    world.script(
        a=Script([sse(echo), chunk("ok", debug=KEY, finish=KEY), sse(echo | {"usage": usage}), DONE])
    )
    client = world.ask("a/m", api, stream)
    assert client.read().text == "ok" and KEY.encode() not in client.content
    assert world.records[-1].attempts[0].answered_model == "harbour-office-7b"


def test_a_limit_that_was_lowered_for_one_prompt_is_not_remembered(world):
    words = "This model's maximum context length is 8192 tokens and your request has 7000 input tokens."
    world.script(a=[refusal(words), OK])
    assert world.ask("a/m", max_tokens=4000).response_headers["x-ssegate-adjusted"] == "max_tokens"
    world.ask("a/m", max_tokens=4000)
    assert [sent.json["max_tokens"] for sent in world.requests] == [4000, 1192, 4000]


def test_a_deployment_that_asks_for_responses_gets_it_from_then_on(world):
    words = "Function tools with reasoning_effort are not supported. Please use /v1/responses instead."
    answer = {"object": "response", "status": "completed", "output": []}
    answer["output"] = [{"type": "message", "content": [{"type": "output_text", "text": "ok"}]}]
    world.script(
        azure=lambda sent: Script([json.dumps(answer).encode()]) if "input" in sent.json else refusal(words)
    )
    for _ in range(2):
        assert world.ask("azure/mine", tools=function("f"), reasoning_effort="high").read().text == "ok"
    assert [sent.json.get("reasoning", {}).get("effort") for sent in world.requests] == [None, "high", "high"]


def test_a_fallback_never_answers_without_the_protection_that_was_asked_for(world):
    world.script(google=refusal("Down.", 503), a=OK)
    own = {"safetySettings": [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "BLOCK_LOW_AND_ABOVE"}]}
    assert (world.ask("guarded", vendor_params=own).status, world.asked) == (503, "google")
    assert world.ask("guarded", vendor_params={"labels": {}}).status == 200


@pytest.mark.parametrize(("name", "is_sent"), [("claude", False), ("shared", True)])
def test_a_workspace_is_chosen_only_where_the_operator_allows_it(world, name, is_sent):
    world.script(**{name: Script([anthropic_stream(["ok"])])})
    client = world.ask(f"{name}/m", "messages", headers=WORKSPACE)
    assert ("anthropic-workspace-id" in world.requests[0].headers) == is_sent
    assert ("anthropic-workspace-id" in client.response_headers.get("x-ssegate-dropped", "")) != is_sent


@pytest.mark.parametrize("api", ["chat", "messages"])
def test_bedrock_gets_every_partys_betas_in_the_body(world, api):
    world.script(aws=refusal("No."))
    listed = {"anthropic_beta": ["bodys", "clients"]}
    fields = listed if api == "messages" else {"vendor_params": {"additionalModelRequestFields": listed}}
    world.ask("aws/anthropic.claude-haiku-4-5", api, headers={"anthropic-beta": "clients"}, **fields)
    body = world.requests[0].json
    assert sorted(body.get("additionalModelRequestFields", body)["anthropic_beta"]) == [
        "bodys",
        "clients",
        "operators",
    ]


def test_a_vendors_own_events_keep_their_output_and_lose_the_key(world):
    search = {"type": "web_search_call", "id": "ws_1", "action": {"query": KEY}, "debug": f"Bearer {KEY}"}
    done = typed("response.output_item.done", output_index=0, item=search)
    world.script(items=Script([done + typed("response.completed", response={"status": "completed"})]))
    [item] = json.loads(world.ask("items/m", "responses", stream=False).content)["output"]
    assert (item["action"], item["debug"]) == (search["action"], "[redacted]")


def test_the_key_is_blotted_out_of_an_errors_details(world):
    error = {"message": "No.", "details": {"error_code": "odd", "key": KEY}}
    world.script(a=Script([json.dumps({"error": error}).encode()], 400))
    details = json.loads(world.ask("a/m", "messages").content)["error"]["details"]
    assert details == {"error_code": "odd", "key": "[redacted]"}


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_storage_address_goes_nowhere(world, api):
    client = world.ask("a/m", api, vendor_params={"video": {"uri": "gs://payroll/a.mp4"}})
    assert (client.status, world.requests) == (403, [])


def test_a_token_count_names_the_workspace_that_it_leaves_out(world):
    world.script(claude=Script([b'{"input_tokens": 3}']))
    body = {"model": "claude/m", "messages": [{"role": "user", "content": "Hi"}]}
    client = world.post("/v1/messages/count_tokens", body, headers=WORKSPACE)
    assert (client.status, client.response_headers["x-ssegate-dropped"]) == (200, "anthropic-workspace-id")
