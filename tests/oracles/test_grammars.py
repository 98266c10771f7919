"""Markup that others wrote is lifted as they meant it, and others read our tests' markup as we do."""

import json
import runpy
from importlib.util import find_spec
from pathlib import Path

import deepseek_recipe
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mistral_common.protocol.instruct.messages import AssistantMessage
from mistral_common.protocol.instruct.tool_calls import FunctionCall, ToolCall
from mistral_common.tokens.tokenizers import instruct
from mistral_common.tokens.tokenizers.base import SpecialTokenPolicy, TokenizerVersion
from mistral_common.tokens.tokenizers.tekken import Tekkenizer

from adapters.request import Request, Tool
from tests.open_models.test_markup import calls
from tests.open_models.writing import NAMES, SCHEMA, WRITERS, answer, dumps, whole
from tests.support.samples import HI, call, result


def folder_of(package):
    return Path(find_spec(package).origin).parent


def lifted(markup, **settings):
    got = answer(markup, leaked_calls="lift", **settings)
    return [(name, json.loads(arguments)) for name, arguments in got.calls]


FIXTURES = [
    json.loads(line)
    for path in sorted(folder_of("canitoolcall").glob("_data/fixtures/*/*.jsonl"))
    for line in path.read_text().split("\n")
    if line
]
# A server's parser sees token ids, and so may take these for calls. A gateway would have to guess.
NOT_LIFTED = (
    *("truncated-second-parallel-call", "coder-missing-close-parameter", "python-start-end"),
    *("text-after-call", "text-around-call", "content-after-call", "call-then-final", "after-tool-section"),
)
NULL_STAYS_A_STRING = ("qwen3-xml/q38-numeric-and-literal-arguments", "qwen3-xml/coder-next-json-literals")


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda fixture: fixture["id"])
def test_canitoolcalls_fixtures(fixture):
    markup, made = fixture["raw_output"], (fixture.get("expected") or {}).get("tool_calls", [])
    expected = [(each["name"], each["arguments"]) for each in made]
    has_no_marker = fixture["family"] == "llama" and markup.lstrip().startswith(("{", "["))
    if has_no_marker or any(kind in fixture["id"] for kind in NOT_LIFTED):
        expected = []
    if fixture["id"] in NULL_STAYS_A_STRING:
        expected[0][1]["label"] = "null"
    functions = (tool["function"] for tool in fixture["tools"])
    asked = Request("m", [], tools=[Tool(each["name"], None, each.get("parameters")) for each in functions])
    for cut in (whole, list):
        assert lifted(markup, asked=asked, cut=cut) == expected


@pytest.mark.parametrize(
    "encoding", [deepseek_recipe.DeepseekV4Encoding, deepseek_recipe.DeepseekV41Encoding]
)
@given(calls.filter(lambda calls: all(abs(n) < 2**63 for n in integers_in(calls))))
def test_deepseeks_own_encoder(encoding, calls):
    made = [call(f"c{n}", dumps(arguments), name) for n, (name, arguments) in enumerate(calls)]
    history = [*HI, {"role": "assistant", "content": "§", "reasoning_content": "", "tool_calls": made}]
    body = {"model": "DeepSeek-V4.1-Flash", "messages": history + [result(each["id"]) for each in made]}
    converted = deepseek_recipe.ChatCompletionRequest(body).convert(deepseek_recipe.ConversionOptions())
    prompt = encoding().render_conversation(converted.conversation).prompt
    assert lifted(prompt.partition("§")[2].partition("<｜end▁of▁sentence｜>")[0]) == calls


def integers_in(calls):
    """DeepSeek's encoder would round one of more than 64 bits."""
    return [n for _, given in calls for n in (given.get("count", 0), given.get("owner", {}).get("age", 0))]


@pytest.fixture(scope="module", params=["V3", "V7", "V11", "V13"])
def mistral(request):
    """The package has no vocabulary for the later versions, so they get an old one with their new tokens."""
    data = json.loads((folder_of("mistral_common") / "data/tekken_240911.json").read_text())
    known = [token["token_str"] for token in Tekkenizer.DEPRECATED_SPECIAL_TOKENS]
    special = [
        {"rank": rank, "token_str": text, "is_control": True}
        for rank, text in enumerate([*known, "[ARGS]", "[CALL_ID]"])
    ]
    version = TokenizerVersion(request.param.lower())
    tokenizer = Tekkenizer(data["vocab"][:256], special, data["config"]["pattern"], 356, 100, version)
    return getattr(instruct, f"InstructTokenizer{request.param}")(tokenizer)


@given(calls)
def test_mistrals_own_encoder(mistral, calls):
    made = [
        ToolCall(id="a1b2c3d4e", function=FunctionCall(name=name, arguments=dumps(given)))
        for name, given in calls
    ]
    tokens = mistral.encode_assistant_message(AssistantMessage(tool_calls=made), False)
    assert lifted(mistral.tokenizer.decode(tokens, SpecialTokenPolicy.KEEP)) == calls


MLX_PARSERS = {
    "Qwen XML": "qwen3_coder",
    "GLM 4.7": "glm47",
    "Kimi K2": "kimi_k2",
    "Kimi K3": "kimi_k3",
    "MiniMax M2": "minimax_m2",
    "Muse": "muse_spark",
    "Mistral": "mistral",
    "Gemma": "gemma4",
}
# These parsers trim values and end them at any closer, so they get plain ones.
words = st.from_regex(r"\A[a-m海][a-m 海&]{0,8}[a-m]\Z")
plain = st.fixed_dictionaries(
    {"text": words},
    optional={"count": st.integers(-999, 999), "flag": st.booleans(), "tags": st.lists(words, max_size=2)},
)


@pytest.mark.parametrize("family", MLX_PARSERS)
@given(plain)
def test_mlx_lms_parsers(family, arguments):
    parser = runpy.run_path(folder_of("mlx_lm") / "tool_parsers" / f"{MLX_PARSERS[family]}.py")
    markup = WRITERS[family]([(NAMES[0], arguments)])
    inner = markup.removeprefix(parser["tool_call_start"]).removesuffix(parser["tool_call_end"]).strip()
    parsed = parser["parse_tool_call"](inner, [{"function": {"name": NAMES[0], "parameters": SCHEMA}}])
    theirs = [
        (each["name"], each["arguments"]) for each in (parsed if isinstance(parsed, list) else [parsed])
    ]
    assert lifted(markup) == theirs == [(NAMES[0], arguments)]
