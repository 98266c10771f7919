"""Untidy histories, made from a seed, must meet each vendor's rules and lose nothing."""

import itertools
import json
import random
import re
from dataclasses import dataclass, field

import pytest

from adapters.json_values import decode, encode
from app.apis import APIS
from tests.support.messages import result, turn, use
from tests.support.offline import adapter_for

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYPgPAAEDAQAIicLsAAAAAElFTkSuQmCC"
MISLABELLED = f"data:image/jpeg;base64,{PNG}"
IDS = ("call_0", "call_0", "functions.weather:1", "x" * 90, "abcdefghi", "")
NAMES = ("weather", "weather", "tools.weather now", "", "9" * 70, "天气")
ARGUMENTS = ('{"city":"Oslo"}', "", '{"city":"Os', "[1]")


def history(seed):
    """Each text that has to arrive is a word of its own: `w1;`, `w2;` and so on."""
    pick, words, open_ids = random.Random(seed), (f"w{n};" for n in itertools.count()), []

    def content(may_show):
        text = pick.choice([next(words), next(words), next(words), "", " "])
        parts = [{"type": "text", "text": text}]
        image = {"type": "image_url", "image_url": {"url": MISLABELLED}}
        return pick.choice([text, text, parts, *([[*parts, image], [image]] if may_show else [])])

    def call():
        open_ids.append(pick.choice(IDS))
        function = {"name": pick.choice(NAMES), "arguments": pick.choice(ARGUMENTS)}
        return {"id": open_ids[-1], "type": "function", "function": function}

    def message():
        role = pick.choice(
            ["system", "developer", "user", "user", "assistant", "calls", "calls", *["tool"] * 4]
        )
        if role == "calls":
            calls = [call() for _ in range(pick.randint(1, 3))]
            return {"role": "assistant", "content": content(False), "tool_calls": calls}
        if role == "tool":
            call_id = open_ids.pop(pick.randrange(len(open_ids))) if open_ids else pick.choice(IDS)
            failed = {"is_error": True} if pick.random() < 0.2 else {}
            return {"role": role, "tool_call_id": call_id, "content": content(True), **failed}
        return {"role": role, "content": content(role == "user")}

    return [message() for _ in range(pick.randint(1, 12))]


def as_items(message):
    content = message["content"]
    if not isinstance(content, str):
        image = {"type": "input_image", "image_url": MISLABELLED}
        content = [part | {"type": "input_text"} if "text" in part else image for part in content]
    if message["role"] == "tool":
        return [
            {"type": "function_call_output", "call_id": message["tool_call_id"] or None, "output": content}
        ]
    calls = message.get("tool_calls", [])
    said = {"role": message["role"], "content": content}
    return [said, *({"type": "function_call", "call_id": c["id"], **c["function"]} for c in calls)]


def as_turn(message):
    content = message["content"]
    if not isinstance(content, str):
        image = {"type": "image", "source": {"type": "base64", "media_type": "image/jpeg", "data": PNG}}
        content = [part if "text" in part else image for part in content]
    if message["role"] == "tool":
        return turn("user", result(message["tool_call_id"], content, is_error=message.get("is_error")))
    calls = [use(call["id"], name=call["function"]["name"]) for call in message.get("tool_calls", ())]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
    return turn(message["role"].replace("developer", "system"), *blocks, *calls)


def sent(adapter, model, api, messages):
    if api == "chat":
        body = {"messages": messages, "tools": [{"type": "function", "function": {"name": "weather"}}]}
    elif api == "messages":
        body = {"messages": list(map(as_turn, messages)), "tools": [{"name": "weather"}]}
    else:
        items = [item for message in messages for item in as_items(message)]
        body = {"input": items, "tools": [{"type": "function", "name": "weather"}]}
    client = APIS["/v1/chat/completions" if api == "chat" else f"/v1/{api}"]
    request, _ = client.accept(decode(encode(body | {"model": model})), {}, "id")
    return adapter.chat_request(request, model).body


@dataclass
class Said:
    """A message of any protocol. Each step is ("call", id, name), ("result", id) or ("text", text)."""

    role: str
    steps: list = field(default_factory=list)


def from_chat(body):
    for message in body.get("messages") or body["input"]["messages"]:
        if message["role"] == "tool":
            assert PNG not in json.dumps(message["content"]) and "is_error" not in message
            yield Said("tool", [("result", message["tool_call_id"])])
        else:
            calls = [("call", c["id"], c["function"]["name"]) for c in message.get("tool_calls", ())]
            yield Said(message["role"], calls or [("text", json.dumps(message["content"]))])


def from_blocks(body):
    for message in body.get("messages") or body["contents"]:
        blocks = message.get("content") or message["parts"]
        yield Said(message["role"].replace("model", "assistant"), list(map(step_of, blocks)))


def step_of(block):
    match block:
        case (
            {"type": "tool_use", "id": call_id, "name": name, "input": dict()}
            | {"toolUse": {"toolUseId": call_id, "name": name, "input": dict()}}
            | {"functionCall": {"id": call_id, "name": name, "args": dict()}}
        ):
            return "call", call_id, name
        case {"is_error": True, "content": content}:
            assert content and all(inner["type"] == "text" for inner in content)
            return "result", block["tool_use_id"]
        case (
            {"tool_use_id": call_id}
            | {"toolResult": {"toolUseId": call_id}}
            | {"functionResponse": {"id": call_id}}
        ):
            return "result", call_id
    assert block.get("text", "media").strip()
    return "text", json.dumps(block)


def from_items(body):
    for item in body["input"]:
        if item.get("type") == "function_call":
            yield Said("assistant", [("call", item["call_id"], item["name"])])
        elif item.get("type") == "function_call_output":
            yield Said("tool", [("result", item["call_id"])])
        else:
            yield Said(item["role"], [("text", "")])


def pairs_at_once(said):
    waiting, is_answering = [], False
    for kind, call_id, *_ in (step for message in said for step in message.steps):
        if kind == "result":
            assert waiting.pop(0) == call_id
        else:
            assert not (waiting and (is_answering or kind == "text"))
            waiting += [call_id] if kind == "call" else []
        is_answering = kind == "result"
    assert not waiting


def pairs_by_id(said):
    steps = [step[:2] for message in said for step in message.steps if step[0] != "text"]
    assert sorted(i for kind, i in steps if kind == "call") == sorted(
        i for kind, i in steps if kind == "result"
    )
    assert all(
        ("call", call_id) in steps[:at] for at, (kind, call_id) in enumerate(steps) if kind == "result"
    )


def ends_with_user(said):
    assert said[-1].role in ("user", "tool")


def opens_with_user(said):
    assert next(message.role for message in said if message.role != "system") == "user"


def alternates(said):
    assert all(a.role != b.role or a.role == "tool" for a, b in itertools.pairwise(said))


def one_system_message(said):
    assert not {"system", "developer"} & {message.role for message in said[1:]}


def no_user_after_tool(said):
    assert ("tool", "user") not in itertools.pairwise(message.role for message in said)


def results_stand_alone(said):
    kinds = [{step[0] for step in message.steps} for message in said]
    assert all(each == {"result"} for each in kinds if "result" in each)


STRICT = (pairs_at_once, opens_with_user, ends_with_user, alternates)
VENDORS = [
    ("openai-compatible", "m", from_chat, r".{1,40}", [pairs_at_once]),
    ("vllm", "m", from_chat, r".{1,40}", [pairs_at_once, one_system_message, opens_with_user, alternates]),
    ("mistral", "m", from_chat, r"\w{9}", [pairs_at_once, one_system_message, no_user_after_tool]),
    ("openai-responses", "m", from_items, r".{1,64}", [pairs_by_id]),
    ("anthropic", "claude-sonnet-4-6", from_blocks, r"[\w-]+", [pairs_at_once, ends_with_user, alternates]),
    ("bedrock", "anthropic.claude-sonnet-4-6", from_blocks, r"[\w-]{1,64}", STRICT),
    ("bedrock", "meta.llama4", from_blocks, r"[\w.:-]{1,64}", [*STRICT, results_stand_alone]),
    ("gemini", "gemini-3.8-flash", from_blocks, r".+", [*STRICT[:3], results_stand_alone]),
    ("cohere", "m", from_chat, r".+", [pairs_at_once, ends_with_user]),
    ("ollama", "m", from_chat, r".+", [pairs_at_once, one_system_message]),
    ("dashscope", "m", from_chat, r".+", [pairs_at_once, one_system_message]),
]


@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
@pytest.mark.parametrize(
    ("vendor", "model", "read", "id_pattern", "rules"), VENDORS, ids=[f"{row[0]} {row[1]}" for row in VENDORS]
)
def test_any_history_meets_the_vendors_rules(api, vendor, model, read, id_pattern, rules):
    if api == "messages" and "claude" in model:
        pytest.skip("Claude gets such a client's history as it came.")
    adapter = adapter_for(vendor)
    for seed in range(150):
        messages = history(seed)
        body = sent(adapter, model, api, messages)
        assert body == sent(adapter, model, api, messages), seed
        given, text = json.dumps(messages), body.decode()
        assert sorted(re.findall(r"w\d+;", text)) == sorted(re.findall(r"w\d+;", given)), seed
        assert text.count(PNG) == given.count(PNG), seed
        assert "jpeg" not in text or (api, vendor) == ("responses", "openai-responses"), seed
        said = list(read(decode(body)))
        calls = [step[1:] for message in said for step in message.steps if step[0] == "call"]
        assert len(dict(calls)) == len(calls) == given.count('"arguments"'), seed
        for call_id, name in calls:
            assert re.fullmatch(id_pattern, call_id, re.ASCII), seed
            assert re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII), seed
        for rule in rules:
            rule(said)
