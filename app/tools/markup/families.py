"""The model families whose markup is known. A new one is an entry here and, if need be, a small grammar."""

from collections.abc import Callable
from dataclasses import dataclass

from app.tools.markup import json_bodies, nested
from app.tools.markup.block import NewBlock
from app.tools.markup.cursor import Cursor, Reading
from app.tools.markup.nested import M3
from app.tools.markup.tags import Tags


@dataclass(frozen=True)
class Family:
    name: str
    starts: tuple[str, ...]  # The tokens that start a call. Families that share one are tried in order.
    grammar: Callable[[Cursor, NewBlock], Reading[None]]  # It reads on from there, or raises `Mismatch`.
    ends: tuple[str, ...] = ()  # The tokens that end a call, which show where an unreadable one stops.
    openers: tuple[str, ...] = ()  # What may stand before the calls.
    closers: tuple[str, ...] = ()  # What may stand after them.
    vllm_parsers: tuple[str, ...] = ()  # The doctor suggests them. Which one fits depends on the version.


def _invokes(name: str, prefix: str, *wrappers: str, vllm_parsers: tuple[str, ...] = ()) -> Family:
    """`<invoke name="F"><parameter name="K">V</parameter></invoke>`, with a prefix in each tag."""
    start, end = f'<{prefix}invoke name="', f"</{prefix}invoke>"
    closers = tuple(f"</{prefix}{wrapper}>" for wrapper in wrappers)
    grammar = Tags(
        name_end=">",
        key_start=f'<{prefix}parameter name="',
        key_end=(">",),
        value_end=f"</{prefix}parameter>",
        call_end=end,
    )
    openers = tuple(f"<{prefix}{wrapper}>" for wrapper in wrappers)
    return Family(name, (start,), grammar, (end,), openers, closers, vllm_parsers)


_DSML_WRAPPERS = ("tool_calls", "function_calls", "calls", "toolcalls", "tool")
_DSML_PARSERS = ("deepseek_v32", "deepseek_v4", "deepseek_v41")

FAMILIES = (
    Family(
        "Hermes",
        ("<tool_call>",),
        json_bodies.named_objects,
        ("</tool_call>",),
        closers=("<|im_end|>",),
        vllm_parsers=("hermes",),
    ),
    Family(
        "GLM",
        ("<tool_call>",),
        Tags(
            name_end="",
            key_start="<arg_key>",
            key_end=("</arg_key>", "<arg_value>"),
            value_end="</arg_value>",
            call_end="</tool_call>",
        ),
        ends=("</tool_call>",),
        closers=("<|observation|>",),
        vllm_parsers=("glm47", "glm45"),
    ),
    Family(
        "Qwen XML",
        ("<function=",),
        Tags(
            name_end=">",
            key_start="<parameter=",
            key_end=(">",),
            value_end="</parameter>",
            call_end="</function>",
            values_have_lines=True,
        ),
        ends=("</function>",),
        openers=("<tool_call>", "<seed:tool_call>"),
        closers=("</tool_call>", "</seed:tool_call>"),
        vllm_parsers=("qwen3_coder",),
    ),
    Family("Llama", ("<function=",), json_bodies.llama_function, ("</function>",)),
    Family(
        "Llama",
        ("<|python_tag|>",),
        json_bodies.named_objects,
        closers=("<|eom_id|>", "<|eot_id|>"),
        vllm_parsers=("llama3_json",),
    ),
    Family(
        "Kimi K2",
        ("<|tool_call_begin|>",),
        json_bodies.kimi_k2,
        ends=("<|tool_call_end|>",),
        openers=("<|tool_calls_section_begin|>",),
        closers=("<|tool_calls_section_end|>",),
        vllm_parsers=("kimi_k2",),
    ),
    Family(
        "Kimi K3",
        ('<|open|>call tool="',),
        Tags(
            name_end="<|sep|>",
            key_start='<|open|>argument key="',
            key_end=("<|sep|>",),
            value_end="<|close|>argument<|sep|>",
            call_end="<|close|>call<|sep|>",
        ),
        ends=("<|close|>call<|sep|>",),
        openers=("<|open|>tools<|sep|>",),
        closers=("<|close|>tools<|sep|>", "<|close|>message<|sep|>", "<|close|>think<|sep|>"),
        vllm_parsers=("kimi_k3",),
    ),
    Family(
        "DeepSeek V3",
        ("<｜tool▁call▁begin｜>",),
        json_bodies.deepseek_v3,
        ends=("<｜tool▁call▁end｜>",),
        openers=("<｜tool▁calls▁begin｜>",),
        closers=("<｜tool▁calls▁end｜>", "<｜end▁of▁sentence｜>"),
        vllm_parsers=("deepseek_v31", "deepseek_v3"),
    ),
    *(
        _invokes("DeepSeek DSML", mark, *_DSML_WRAPPERS, vllm_parsers=_DSML_PARSERS)
        for mark in ("｜DSML｜", "｜DSML｜ ", "｜｜DSML｜｜")
    ),
    _invokes("MiniMax M2 or Claude", "", "minimax:tool_call", "function_calls", vllm_parsers=("minimax_m2",)),
    _invokes("Muse", "atem:", "function_calls"),
    Family(
        "MiniMax M3",
        (f'{M3}<invoke name="',),
        nested.minimax_m3,
        ends=(f"{M3}</invoke>",),
        openers=(f"{M3}<tool_call>",),
        closers=(f"{M3}</tool_call>",),
    ),
    Family(
        "harmony",
        ("<|start|>assistant", "<|channel|>", "to=functions."),
        json_bodies.harmony,
        ends=("<|call|>", "<|end|>"),
        vllm_parsers=("openai",),
    ),
    Family("Mistral", ("[TOOL_CALLS]",), json_bodies.named_objects, vllm_parsers=("mistral",)),
    Family(
        "Mistral",
        ("[TOOL_CALLS]",),
        json_bodies.mistral,
        closers=("</s>", "[/THINK]"),
        vllm_parsers=("mistral",),
    ),
    Family(
        "Gemma",
        ("<|tool_call>",),
        nested.gemma,
        ends=("<tool_call|>",),
        closers=("<|tool_response>", "<turn|>", "<channel|>"),
        vllm_parsers=("gemma4",),
    ),
)

STARTS = {
    start: [family for family in FAMILIES if start in family.starts]
    for start in (start for family in FAMILIES for start in family.starts)
}
OPENERS = frozenset(token for family in FAMILIES for token in family.openers)
CLOSERS = frozenset({"</think>"}.union(*(family.ends + family.closers for family in FAMILIES)))
# Harmony's prompt ends inside a header, so an answer may open with `to=`. Further on, that is plain text.
MARKERS = frozenset((STARTS.keys() | OPENERS) - {"to=functions."})
TOKENS = tuple(STARTS.keys() | OPENERS | CLOSERS)
