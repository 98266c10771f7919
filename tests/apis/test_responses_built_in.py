"""The tools that OpenAI defines and the client runs, on vendors that know only functions."""

import json

import pytest
from openai.types.responses import ResponseOutputItem
from pydantic import TypeAdapter

from adapters.errors import RequestError
from tests.support.responses import WEATHER, events_for, function_call, response_for, result_of, sent_for
from tests.support.samples import anthropic_block, anthropic_message

CHAT = "openai-compatible"
USER = {"role": "user", "content": "Hi"}
SHELL, PATCH = {"type": "shell"}, {"type": "apply_patch"}
EXITED = {"stdout": "plum\n", "stderr": "slow disk", "outcome": {"type": "exit", "exit_code": 3}}
FOUND = {"type": "namespace", "name": "maps", "tools": [WEATHER]}
# The tool, what the model writes, what the item holds, the client's result, and what the model is told of it.
LOOPS = {
    "shell": (
        SHELL,
        {"commands": ["ls"], "timeout_ms": "5"},
        {"action": {"commands": ["ls"], "timeout_ms": 5}},
        {"type": "shell_call_output", "output": [EXITED, {"outcome": {"type": "timeout"}}]},
        "Exit code: 3\nstdout:\nplum\n\nstderr:\nslow disk\n\nTimed out.",
    ),
    "local_shell": (
        {"type": "local_shell"},
        {"command": ["ls"], "env": None},
        {"action": {"command": ["ls"], "type": "exec", "env": {}}},
        {"type": "local_shell_call_output", "output": "plum"},
        "plum",
    ),
    "apply_patch": (
        PATCH,
        {"type": "delete_file", "path": "a", "diff": ""},
        {"operation": {"type": "delete_file", "path": "a"}},
        {"type": "apply_patch_call_output", "status": "failed", "output": "No such file."},
        "The patch failed.\nNo such file.",
    ),
    "tool_search": (
        {"type": "tool_search", "execution": "client"},
        {"query": "maps"},
        {"arguments": {"query": "maps"}, "execution": "client"},
        {"type": "tool_search_output", "execution": "client", "tools": [FOUND]},
        "These tools can now be called: maps__get_weather.",
    ),
}


def calling(name, arguments, stop="tool_use"):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    thought = {"type": "thinking", "thinking": "Hm.", "signature": "c2ln"}
    use = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}
    piece = {"type": "input_json_delta", "partial_json": text}
    return anthropic_message(anthropic_block(0, thought), anthropic_block(1, use, piece), stop=stop)


def offered(sent):
    return [tool["function"]["name"] for tool in sent.body["tools"]]


@pytest.mark.parametrize("name", LOOPS)
def test_a_call_and_its_result_make_a_loop(name):
    tool, written, held, result, told = LOOPS[name]
    output = response_for("anthropic", calling(name, written), tools=[tool])["output"]
    call = TypeAdapter(ResponseOutputItem).validate_python(output[-1]).model_dump()
    assert output[-1]["type"] == f"{name}_call" and held.items() <= output[-1].items()
    history = [USER, output[0], call, result | {"call_id": call["call_id"]}]
    _, asked, answered = sent_for("anthropic", tools=[tool], input=history).body["messages"]
    thought, use = asked["content"]
    assert (thought["signature"], use["name"], use["input"]) == ("c2ln", name, next(iter(held.values())))
    [given] = answered["content"]
    assert (given["tool_use_id"], given["content"][0]["text"]) == ("toolu_1", told)


@pytest.mark.parametrize("name", LOOPS)
def test_a_responses_upstream_gets_the_items_with_ids_that_it_takes(name):
    tool, written, _, result, _ = LOOPS[name]
    call = response_for("anthropic", calling(name, written), tools=[tool])["output"][-1]
    field = "id" if name == "local_shell" else "call_id"
    later = function_call()
    history = [USER, call, result | {field: call["call_id"]}, later, result_of(later)]
    body = sent_for("openai-responses", tools=[tool], input=history).body
    _, asked, answered, *rest = body["input"]
    assert body["tools"] == [tool] and "id" not in asked
    assert (asked["type"], asked["call_id"], answered[field]) == (call["type"], "toolu_1", "toolu_1")
    assert [item["call_id"] for item in rest] == ["call_1", "call_1"]


@pytest.mark.parametrize(
    ("arguments", "stop", "status"),
    [('{"cmd":"ls"}', "tool_use", "completed"), ('{"commands":["rm -r /tm', "max_tokens", "incomplete")],
)
def test_arguments_that_do_not_fit_are_never_run(arguments, stop, status):
    *_, last = events_for("anthropic", calling("shell", arguments, stop), tools=[SHELL])
    call = last["response"]["output"][-1]
    assert (call["type"], call["name"], call["status"]) == ("function_call", "shell", status)
    assert call["arguments"] == arguments


def test_a_call_that_is_cut_is_not_announced():
    stream = calling("shell", '{"commands":["ls')
    failed = response_for("anthropic", stream[: stream.rindex(b"event: content_block_stop")], tools=[SHELL])
    assert (failed["status"], [item["type"] for item in failed["output"]]) == ("failed", ["reasoning"])


@pytest.mark.parametrize("step", [1, -1])
def test_a_function_may_have_the_name_of_such_a_tool(step):
    tools = [SHELL, WEATHER | {"name": "shell"}][::step]
    built_in, function = offered(sent_for(CHAT, tools=tools))[::step]
    for name, kind in [(built_in, "shell_call"), (function, "function_call")]:
        call = response_for("anthropic", calling(name, {"commands": []}), tools=tools)["output"][-1]
        assert (call["type"], call.get("name", "shell")) == (kind, "shell")
        sent = sent_for(CHAT, tools=tools, input=[USER, call])
        assert sent.body["messages"][1]["tool_calls"][0]["function"]["name"] == name


def test_tools_that_the_vendor_would_run_are_dropped():
    tools = [SHELL | {"environment": {"type": "container_auto"}}, {"type": "tool_search"}, PATCH]
    sent = sent_for(CHAT, tools=tools)
    assert (offered(sent), sent.dropped) == (["apply_patch"], ["tools.shell", "tools.tool_search"])


def test_such_a_tool_can_be_forced():
    sent = sent_for(CHAT, tools=[SHELL, PATCH], tool_choice=PATCH)
    assert sent.body["tool_choice"]["function"]["name"] == "apply_patch"


def test_the_model_is_told_of_a_shells_skills():
    skill = {"name": "pdf", "description": "Reads PDFs.", "path": "/skills/pdf"}
    [tool] = sent_for(CHAT, tools=[SHELL | {"environment": {"type": "local", "skills": [skill]}}]).body[
        "tools"
    ]
    assert "- pdf (/skills/pdf): Reads PDFs." in tool["function"]["description"]


@pytest.mark.parametrize(
    ("item", "param"),
    [
        ({"type": "shell_call", "call_id": "c", "action": "ls"}, "input[1].action"),
        ({"type": "apply_patch_call", "operation": {}}, "input[1].call_id"),
        ({"type": "shell_call_output", "call_id": "c", "output": "text"}, "input[1].output"),
        ({"type": "local_shell_call_output", "output": "text"}, "input[1].id"),
        ({"type": "agent_message", "author": "a", "recipient": "b"}, "input[1].content"),
        ({"type": ["shell_call"]}, "input[1].type"),
    ],
)
def test_a_bad_item_is_named(item, param):
    with pytest.raises(RequestError) as caught:
        sent_for(CHAT, input=[USER, item])
    assert caught.value.param == param


def agent_message(text):
    content = [
        {"type": "input_text", "text": "Task:"},
        {"type": "encrypted_content", "encrypted_content": text},
    ]
    return {"type": "agent_message", "author": "/root", "recipient": "/root/tester", "content": content}


def test_a_message_between_agents_is_a_users_message():
    [message] = sent_for("anthropic", input=[agent_message("Run the tests.")]).body["messages"]
    texts = [block["text"] for block in message["content"]]
    assert texts == ["A message from the agent /root to /root/tester:", "Task:", "Run the tests."]


def test_openai_is_not_asked_to_decrypt_a_task_that_another_model_wrote():
    [message] = sent_for("openai-responses", input=[agent_message("Run the tests.")]).body["input"]
    assert message["content"][1] == {"type": "input_text", "text": "Run the tests."}


def test_a_message_that_openai_encrypted_is_for_openai_alone():
    sealed = agent_message("gAAAAABo-_x1==")
    assert sent_for("openai-responses", input=[sealed]).body["input"] == [sealed]
    with pytest.raises(RequestError, match="encrypted_content"):
        sent_for("anthropic", input=[sealed])
