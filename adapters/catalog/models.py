"""What is known of each model. Settings override it, and a vendor's refusal has the last word.

A row is a glob over the name in lower case, with dots as dashes, so that `us.anthropic.claude-opus-4-5-v1:0`
matches too. The first match counts. A family's last row is for its models that are newer than this table.

Sources, unless a family names another: efforts, sampling and tools are from the model profiles of
pydantic-ai 2.84, whose authors try them on the live APIs. Output limits and Claude's prefill are from the
model table of LiteLLM 1.115.
"""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from msgspec.structs import replace

from adapters.catalog.model_rules import EFFORTS, Effort, ModelOverride, ModelRules
from adapters.json_values import Json

Rules = TypeVar("Rules", ModelRules, Json)


def _span(lowest: Effort, highest: Effort) -> tuple[Effort, ...]:
    return EFFORTS[EFFORTS.index(lowest) : EFFORTS.index(highest) + 1]


def _always_thinks(efforts: tuple[Effort, ...], **rules: Any) -> ModelRules:
    return ModelRules("effort", efforts, thinking_off="never", **rules)


def _never_thinks(output_limit: int | None = None, **rules: Any) -> ModelRules:
    return ModelRules("none", output_limit=output_limit, **rules)


def _each(globs: str, rules: Rules) -> dict[str, Rules]:
    return dict.fromkeys(globs.split(), rules)


def _older_claude(limit: int, **rules: Any) -> ModelRules:
    limits: Json = {"budgets": (1024, 128_000), "max_output_tokens": limit, "output_limit": limit}
    return ModelRules(sampling="without_thinking", plain_parameters=True, **limits, **rules)


_CLAUDE = ModelRules(
    "effort",
    _span("low", "max"),
    budgets=(0, 0),
    sampling="never",
    max_output_tokens=128_000,
    output_limit=128_000,
    prefill=False,
    plain_parameters=True,
)
_NEWEST_CLAUDE = replace(_CLAUDE, thinking_off="never", forced_tools=False, bound_thinking=True)

CLAUDE = {
    "*claude-3-7-*": _older_claude(64_000, json_schema=False),
    "*claude-3-5-*": _older_claude(8192, thinking="none", json_schema=False),
    "*claude-3-*": _older_claude(4096, thinking="none", json_schema=False),
    "*claude-*-4-5*": _older_claude(64_000),
    "*claude-*-4-6*": _older_claude(
        128_000, thinking="effort", efforts=("low", "medium", "high", "max"), prefill=False
    ),
    "*claude-*-4-[78]*": _CLAUDE,
    "*claude-opus-4-1*": _older_claude(32_000),
    "*claude-opus-4*": _older_claude(32_000, json_schema=False),
    "*claude-*-4*": replace(_older_claude(64_000, json_schema=False), max_output_tokens=32_000),
    "*claude-sonnet-5-5*": replace(_NEWEST_CLAUDE, thinking_off="between_tools"),
    "*claude-haiku-5-5*": replace(_CLAUDE, bound_thinking=True),
    "*claude-mythos-5-1*": replace(_NEWEST_CLAUDE, bound_thinking=False),
    **_each("*claude-opus-5-[56]* *claude-sonnet-5-6* *claude-fable-5-[12]*", _NEWEST_CLAUDE),
    "*claude-mythos-5-2*": _NEWEST_CLAUDE,
    "*claude-*-5-[3-9]*": replace(_NEWEST_CLAUDE, output_limit=None),
    **_each("*claude-opus-5* *claude-sonnet-5*", _CLAUDE),
    **_each("*claude-fable-5* *claude-mythos-5*", replace(_CLAUDE, thinking_off="never")),
    "*claude-*": replace(_CLAUDE, thinking_off="never", max_output_tokens=64_000, output_limit=None),
}

_GEMINI_3 = _always_thinks(_span("low", "high"), output_limit=65_536)
_GEMINI_3_FLASH = replace(_GEMINI_3, efforts=_span("minimal", "high"))

# Prefill: the reports pipecat #5821 and cline #12521.
GOOGLE = {
    "*gemini-*-tts*": _never_thinks(),
    "*gemini-2-5-pro*": ModelRules(budgets=(128, 32768), thinking_off="never", output_limit=65_536),
    "*gemini-2-5-flash-image*": _never_thinks(),
    "*gemini-2-5-*": ModelRules(budgets=(0, 24576), output_limit=65_536),
    "*gemini-[12]-*": _never_thinks(),
    "*gemini-3-1-flash*-image*": _always_thinks(("minimal", "high")),
    "*gemini-nano-banana*": _always_thinks(("minimal", "medium", "high"), prefill=False),
    "*gemini-3-pro*": replace(_GEMINI_3, efforts=("low", "high")),
    **_each("*gemini-3-5-flash-lite* *gemini-3-6-flash*", replace(_GEMINI_3_FLASH, prefill=False)),
    **_each("*gemini-3-flash* *gemini-3-[1-5]-flash*", _GEMINI_3_FLASH),
    "*gemini-3-[1-5]-*": _GEMINI_3,
    "*gemini-3-[6-8]-*": replace(_GEMINI_3, prefill=False),
    **_each("*gemini-4-hydrogen* *gemini-4-neon*", _always_thinks(_span("low", "xhigh"), prefill=False)),
    "*gemini-*": _always_thinks(_span("low", "high"), prefill=False),
    **_each("*gemma-[123]* gemma[123]*", _never_thinks()),
    "gemma-4*": _always_thinks(("minimal", "high")),  # As Google names it. Other hosts can switch it off.
}

_GPT_5_1 = ModelRules("effort", ("none", *_span("low", "high")), sampling="without_thinking", stop=False)
_GPT_5_2 = replace(_GPT_5_1, efforts=("none", *_span("low", "xhigh")), output_limit=128_000)
_GPT_5_4 = replace(_GPT_5_2, api="responses_for_tools")
_GPT_5_6 = replace(_GPT_5_4, efforts=("none", *_span("low", "max")), thinks_by_default=True)
_GPT_6 = _always_thinks(_span("low", "max"), sampling="never", api="responses_for_tools", stop=False)
_CODEX = _always_thinks(_span("low", "high"), sampling="never", api="responses", output_limit=128_000)
_O_SERIES = _always_thinks(_span("low", "high"), sampling="never", stop=False)

# Which API serves a model is from LiteLLM's table, and so is `xhigh`.
OPENAI = {
    "*gpt-oss*": _always_thinks(_span("low", "high")),
    **_each("gpt-*-search* gpt-*audio*", _never_thinks(api="chat")),
    "gpt-4o-2024-05-13": _never_thinks(4096),
    "gpt-4o*": _never_thinks(16_384),
    **_each("gpt-4-1 gpt-4-1-*", _never_thinks(32_768)),
    **_each("gpt-3-5-turbo* gpt-4-turbo*", _never_thinks(4096)),
    "gpt-[34]*": _never_thinks(),
    "gpt-5-chat*": _never_thinks(16_384),
    "gpt-5*-chat*": _never_thinks(16_384, sampling="never"),  # These reason, at one fixed level.
    "gpt-5-pro*": replace(_CODEX, efforts=("high",), output_limit=272_000),
    "gpt-5-?-pro*": replace(_CODEX, efforts=_span("medium", "xhigh")),
    **_each("gpt-5-1-codex-max* gpt-5-2-codex*", replace(_CODEX, efforts=_span("low", "xhigh"))),
    **_each("gpt-5-codex* gpt-5-1-codex*", _CODEX),
    "gpt-5-3-codex*": replace(_GPT_5_2, api="responses"),
    **_each(
        "gpt-5 gpt-5-mini* gpt-5-nano* gpt-5-2025-*",
        _always_thinks(_span("minimal", "high"), sampling="never", output_limit=128_000, stop=False),
    ),
    "gpt-5-1*": replace(_GPT_5_1, output_limit=128_000),
    "gpt-5-[23]*": _GPT_5_2,
    "gpt-5-4*": _GPT_5_4,
    "gpt-5-5*": replace(_GPT_5_4, thinks_by_default=True),
    "gpt-5-6*": _GPT_5_6,
    **_each("gpt-6-sol* gpt-6-luna* gpt-6-1-terra*", _GPT_5_6),
    **_each("gpt-6-astra* gpt-6-[123]-*", replace(_GPT_6, output_limit=128_000)),
    **_each("gpt-5-[7-9]* gpt-[6-9]*", _GPT_6),
    **_each("o[134]-pro* o[34]*-deep-research*", replace(_O_SERIES, api="responses", output_limit=100_000)),
    "o[134]*": replace(_O_SERIES, output_limit=100_000),
    "o[1-9]*": _O_SERIES,
}

XAI = {
    "grok-3-mini*": ModelRules("effort", ("none", "low", "high")),
    **_each(
        "grok-3 grok-latest grok-4-3* grok-4-0709 grok-4-fast* grok-4-1-fast*",
        ModelRules("effort", ("none", *_span("low", "high"))),
    ),
    **_each("grok-4-[56]* grok-build-latest", _always_thinks(_span("low", "high"))),
    # These take no level, though most of them reason.
    **_each("grok-[23]* grok-4 grok-4-20* grok-code* grok-build-0*", _never_thinks()),
    "grok-*": _always_thinks(_span("low", "xhigh")),
}

ALIBABA = {
    **_each("qwen*-vl* qwen*-omni* qwen*-audio* qvq*", ModelRules(multimodal=True)),
    **_each("qwen3-[5-9]-plus* qwen3-[5-9]-flash* qwen3-[5-9]-[0-9]*b*", ModelRules(multimodal=True)),
    "qwen3-[89]-max*": ModelRules(multimodal=True),
    "qwen2*": _never_thinks(),
}

OTHERS = {
    "llama[1-4]*": _never_thinks(),
    "*nova-2-*": ModelRules("effort", _span("low", "high")),
    **_each("*nova-micro* *nova-lite* *nova-pro-*", ModelRules(output_limit=10_000)),
    "*command-a-reasoning*": ModelRules(output_limit=32_000),
    "*command-a-plus*": ModelRules(output_limit=64_000),
    "*command-a-03-2025*": _never_thinks(8000),
    **_each("*command-* *aya-*", _never_thinks()),
}

TABLE = CLAUDE | GOOGLE | OPENAI | XAI | ALIBABA | OTHERS


def _levels(*efforts: Effort, **rules: Any) -> Json:
    return {"thinking": "effort", "efforts": efforts, **rules}


# What holds for a model only at one vendor. A preset lays it over the table, just as `models` in the
# settings is, so these globs must not overlap. The sources are those above.
AT_VENDOR: dict[str, dict[str, Json]] = {
    "anthropic": _each("claude-opus-5-6* claude-sonnet-5-6*", {"strict_limits": (256, 10**6, 10**6)}),
    # Azure serves other makers' models too, and not all of them on Responses.
    "azure": _each("*llama* *stral* phi-* deepseek* cohere* kimi* gpt-oss* model-router*", {"api": "chat"})
    | {"grok*": {"api": "chat", "stop": False}},
    # Which models cannot stream a call, or be forced to one, is from langchain-aws.
    "bedrock": {
        "*openai.gpt-[5-9]*": {"sampling": "never", "stop": False},
        **_each("*openai.gpt-oss* *qwen.* *zai.glm* *moonshot*.kimi*", {"stop": False}),
        "*xai.grok*": _levels(
            *_span("low", "xhigh"), thinking_off="never", sampling="never", json_schema=False, stop=False
        ),
        **_each("*amazon.nova* *claude-opus-4-1* *claude-fable-5*", {"json_schema": False}),
        **_each(
            "*meta.llama* *mistral.mi[sx]tral-*-24* *mistral.pixtral* *writer.palmyra*",
            {"json_schema": False, "forced_tools": False, "streams_tools": False},
        ),
        **_each(
            "*ai21.* *cohere.command* *amazon.titan* *deepseek.r1* *mistral.mi[sx]tral-*7b-*",
            {"json_schema": False, "forced_tools": False},
        ),
    },
    "deepseek": {"*": _levels("low", "high", "max")},
    "doubao": {"*": _levels(*_span("minimal", "high"))},
    "fireworks": {"*": {"efforts": _span("low", "high")}},
    "groq": {"*": {"efforts": _span("low", "high")}},
    "mistral": {
        **_each("mistral-small-latest mistral-small-2[6-9]* magistral-*-latest", _levels("none", "high")),
        **_each(
            "mistral-medium mistral-medium-latest mistral-medium-3* mistral-medium-2[6-9]*",
            _levels("none", "high"),
        ),
        **_each(
            "mistral-large-latest mistral-large-4*", _levels(*_span("low", "high"), thinking_off="never")
        ),
        "*glm-*": _levels("low", "high", "max", thinking_off="never"),
        "deepseek-v4*": _levels("none", "low", *_span("high", "max")),
        **_each(
            "mistral-*-2[345]* codestral* devstral* ministral* pixtral* voxtral* open-*",
            {"thinking": "none"},
        ),
    },
    "moonshot": {
        "moonshot-v1*": {"thinking": "none"},
        "kimi-k2.[56]*": {"sampling": "never"},
        "kimi-k2.[7-9]*": {"sampling": "never", "thinking_off": "never"},
        "kimi-k[3-9]*": _levels("low", "high", "max", sampling="never", thinking_off="never"),
    },
    "together": {"*": _levels(*_span("low", "high"))},
    "xai": _each("grok-3-mini* grok-[4-9]* grok-code* grok-build* grok-latest", {"stop": False}),
    "zhipu": {
        "glm-5.2*": {"thinking": "effort"},
        **_each("glm-5.[3-9]* glm-[6-9]*", _levels("low", "high", "max", thinking_off="never")),
    },
}

# What stands before the name of a tuned model at OpenAI, or on Bedrock: an ARN, a region and the maker.
PREFIX = re.compile(r"\Aft:|\A(?:arn:.*/)?(?:[a-z-]+\.)?(?:openai|xai)\.")


def rules_for(model: str, overrides: Mapping[str, ModelOverride]) -> ModelRules:
    name = PREFIX.sub("", model)
    rules = next((rules for pattern, rules in TABLE.items() if _matches(name, pattern)), ModelRules())
    return overridden(rules, model, overrides)


def overridden(rules: ModelRules, model: str, overrides: Mapping[str, ModelOverride]) -> ModelRules:
    for pattern, override in overrides.items():
        if _matches(model, pattern):
            rules = replace(rules, **override.model_dump(exclude_none=True))
    return rules


def _matches(model: str, pattern: str) -> bool:
    return fnmatchcase(model.lower().replace(".", "-"), pattern.lower().replace(".", "-"))
