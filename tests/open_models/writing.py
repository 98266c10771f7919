"""Calls as each family's chat template writes them, and an answer that is read with tools on offer."""

import json

from adapters.request import Message, Request, Tool
from tests.support.offline import read
from tests.support.protocols import Written, chat

STRING = {"type": "string"}
PARAMETERS = {
    "text": STRING,
    "note": {"type": ["string", "null"]},
    "count": {"type": "integer"},
    "ratio": {"anyOf": [{"type": "number"}, {"type": "null"}]},
    "flag": {"type": "boolean"},
    "tags": {"type": "array", "items": STRING},
    "owner": {"$ref": "#/$defs/Owner"},
}
OWNER = {"type": "object", "properties": {"name": STRING, "age": {"type": "integer"}}}
SCHEMA = {"type": "object", "properties": PARAMETERS, "$defs": {"Owner": OWNER}}
NAMES = ("save", "mcp__files__read-2")


def request(*messages, **fields):
    return Request(
        "m",
        list(messages or [Message("user", "Go.")]),
        tools=[Tool(name, None, SCHEMA) for name in NAMES],
        **fields,
    )


def answer(text="", reasoning="", calls=(), finish=None, cut=list, asked=None, **settings):
    body = chat(Written(cut(reasoning), cut(text), [(name, cut(arguments)) for name, arguments in calls]))
    if finish:
        start, _, end = body.rpartition(b'"tool_calls"' if calls else b'"stop"')
        body = start + json.dumps(finish).encode() + end
    return read("openai-compatible", body, request=asked or request(), **settings)


def whole(text):
    return [text]


def dumps(value):
    return json.dumps(value, ensure_ascii=False)


def raw(value):
    return value if isinstance(value, str) else dumps(value)


def each(call, between="", around="{}"):
    """A writer of a list of calls, from one of a single call."""
    return lambda calls: around.replace("{}", between.join(call(*pair) for pair in calls))


def members(arguments, member):
    return "".join(member(key, value) for key, value in arguments.items())


def qwen(wrapper="tool_call", line="\n"):
    def call(name, arguments):
        inner = members(arguments, lambda k, v: f"<parameter={k}>{line}{raw(v)}{line}</parameter>\n")
        return f"<{wrapper}>\n<function={name}>\n{inner}</function>\n</{wrapper}>"

    return each(call, "\n")


def glm(line):
    def call(name, arguments):
        inner = members(
            arguments, lambda k, v: f"<arg_key>{k}</arg_key>{line}<arg_value>{raw(v)}</arg_value>{line}"
        )
        return f"<tool_call>{name}{line}{inner}</tool_call>"

    return each(call, line)


def invokes(wrapper, prefix="", says_type=False):
    def member(key, value):
        kind = f' string="{dumps(isinstance(value, str))}"' if says_type else ""
        return f'<{prefix}parameter name="{key}"{kind}>{raw(value)}</{prefix}parameter>\n'

    def call(name, arguments):
        return f'<{prefix}invoke name="{name}">\n{members(arguments, member)}</{prefix}invoke>\n'

    return each(call, around=f"<{prefix}{wrapper}>\n{{}}</{prefix}{wrapper}>")


def kimi_k2(calls):
    inner = "".join(
        f"<|tool_call_begin|>functions.{name}:{n}<|tool_call_argument_begin|>{dumps(arguments)}<|tool_call_end|>"
        for n, (name, arguments) in enumerate(calls)
    )
    return f"<|tool_calls_section_begin|>{inner}<|tool_calls_section_end|>"


def kimi_k3(name, arguments):
    def member(key, value):
        kind = {str: "string", bool: "boolean", list: "array", dict: "object"}.get(type(value), "number")
        return f'<|open|>argument key="{key}" type="{kind}"<|sep|>{raw(value)}<|close|>argument<|sep|>'

    return f'<|open|>call tool="{name}" index="1"<|sep|>{members(arguments, member)}<|close|>call<|sep|>'


def deepseek(body):
    return each(
        lambda *call: f"<｜tool▁call▁begin｜>{body(*call)}<｜tool▁call▁end｜>",
        around="<｜tool▁calls▁begin｜>{}<｜tool▁calls▁end｜>",
    )


M3 = "]<]minimax[>["


def m3(value):
    if isinstance(value, dict):
        return members(value, lambda key, inner: f"{M3}<{key}>{m3(inner)}{M3}</{key}>")
    return "".join(m3({"item": inner}) for inner in value) if isinstance(value, list) else raw(value)


def gemma(value):
    if isinstance(value, dict):
        return "{" + ",".join(f"{key}:{gemma(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list):
        return f"[{','.join(map(gemma, value))}]"
    return f'<|"|>{value}<|"|>' if isinstance(value, str) else dumps(value)


def named(name, arguments, key="arguments"):
    return dumps({"name": name, key: arguments})


WRITERS = {
    "Hermes": each(lambda *call: f"<tool_call>\n{named(*call)}\n</tool_call>", "\n"),
    "Hermes, a list": each(named, ", ", "<tool_call>[{}]</tool_call>"),
    "Qwen XML": qwen(),
    "Seed-OSS": qwen("seed:tool_call"),
    "GLM 4.5": glm("\n"),
    "GLM 4.7": glm(""),
    "Kimi K2": kimi_k2,
    "Kimi K3": each(kimi_k3, around="<|open|>tools<|sep|>{}<|close|>tools<|sep|>"),
    "DeepSeek V3": deepseek(
        lambda name, given: f"function<｜tool▁sep｜>{name}\n```json\n{dumps(given)}\n```"
    ),
    "DeepSeek V3.1": deepseek(lambda name, given: f"{name}<｜tool▁sep｜>{dumps(given)}"),
    "DeepSeek V3.2": invokes("function_calls", "｜DSML｜", says_type=True),
    "DeepSeek V4": invokes("tool_calls", "｜DSML｜", says_type=True),
    "DeepSeek V4.1": invokes("calls", "｜DSML｜ ", says_type=True),
    "DSML, doubled bars": invokes("tool_calls", "｜｜DSML｜｜", says_type=True),
    "MiniMax M2": invokes("minimax:tool_call"),
    "Claude": invokes("function_calls"),
    "Muse": invokes("function_calls", "atem:"),
    "MiniMax M3": each(
        lambda name, given: f'{M3}<invoke name="{name}">{m3(given)}{M3}</invoke>',
        around=f"{M3}<tool_call>{{}}{M3}</tool_call>",
    ),
    "harmony": each(
        lambda name, given: (
            f"<|start|>assistant<|channel|>commentary to=functions.{name} "
            f"<|constrain|>json<|message|>{dumps(given)}"
        ),
        "<|call|>",
    ),
    "Mistral": each(lambda name, given: f"[TOOL_CALLS]{name}[ARGS]{dumps(given)}"),
    "Mistral v11": each(lambda name, given: f"[TOOL_CALLS]{name}[CALL_ID]a1b2c3d4e[ARGS]{dumps(given)}"),
    "Mistral, a list": each(named, ", ", "[TOOL_CALLS] [{}]"),
    "Llama": each(lambda *call: named(*call, "parameters"), "; ", "<|python_tag|>{}"),
    "Llama, a tag": each(lambda name, given: f"<function={name}>{dumps(given)}</function>"),
    "Gemma": each(lambda name, given: f"<|tool_call>call:{name}{gemma(given)}<tool_call|>"),
}
