"""What depends on the model rather than the vendor: how it thinks, and what it rejects."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Annotated, Any, Literal, get_args

from msgspec import Struct, structs
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from adapters.errors import RequestError

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
MINIMAL_TO_HIGH, LOW_TO_HIGH = EFFORTS[1:5], EFFORTS[2:5]
Thinking = Literal["none", "budget", "effort"]
ThinkingOff = Literal["disabled", "between_tools", "never"]

BUDGETS = {
    "none": 0,
    "minimal": 1024,
    "low": 2048,
    "medium": 8192,
    "high": 16384,
    "xhigh": 24576,
    "max": 32768,
}


def known_effort(wanted: str) -> Effort:
    """For an effort that has to be translated. Some vendors have words for "as you see fit"."""
    if wanted in ("auto", "default"):
        return "medium"
    if wanted not in EFFORTS:
        raise RequestError(f"`reasoning_effort` must be one of: {', '.join(EFFORTS)}.", "reasoning_effort")
    return wanted


class ModelRules(Struct, frozen=True):
    thinking: Thinking = "budget"  # Whether it is asked for in tokens or as a level.
    efforts: tuple[Effort, ...] = EFFORTS
    budgets: tuple[int, int] = (0, 32768)  # The least and the most, where it is asked for in tokens.
    thinking_off: ThinkingOff = "disabled"
    bound_thinking: bool = False  # Its signatures hold only while all that precedes them is unchanged.
    forced_tools: bool = True
    sampling: Literal["always", "without_thinking", "never"] = "always"
    max_output_tokens: int = 8192  # Sent where the protocol demands a limit and the client gave none.
    multimodal: bool = False  # DashScope serves these at another path, also for text alone.

    def nearest_effort(self, wanted: str) -> Effort:
        """The model's next level up from the one that was asked for, or its highest."""
        rank = EFFORTS.index(known_effort(wanted))
        offered = sorted(self.efforts, key=EFFORTS.index)
        return next((effort for effort in offered if EFFORTS.index(effort) >= rank), offered[-1])


class ModelOverride(BaseModel):
    """`ModelRules` as settings give them: only what differs."""

    model_config = ConfigDict(extra="forbid")

    thinking: Thinking | None = None
    efforts: Annotated[tuple[Effort, ...], Field(min_length=1)] | None = None
    budgets: tuple[int, int] | None = None
    thinking_off: ThinkingOff | None = None
    bound_thinking: bool | None = None
    forced_tools: bool | None = None
    sampling: Literal["always", "without_thinking", "never"] | None = None
    max_output_tokens: PositiveInt | None = None
    multimodal: bool | None = None


def _claude(**changes: Any) -> ModelRules:
    current = ModelRules("effort", EFFORTS[2:], sampling="never", max_output_tokens=128_000)
    return structs.replace(current, **changes)


def _budget_claude(max_output_tokens: int, thinking: Thinking = "budget") -> ModelRules:
    return ModelRules(thinking, sampling="without_thinking", max_output_tokens=max_output_tokens)


# Globs over the name with dots as dashes, so that `us.anthropic.claude-opus-4-5-v1:0` matches too.
# The first match counts. A family's last row is for its models that are newer than this table.
TABLE: dict[str, ModelRules] = {
    "*claude-3-7-*": _budget_claude(64_000),
    "*claude-3-5-*": _budget_claude(8192, "none"),
    "*claude-3-*": _budget_claude(4096, "none"),
    "*claude-*-4-5*": _budget_claude(64_000),
    "*claude-*-4-6*": _claude(efforts=("low", "medium", "high", "max"), sampling="without_thinking"),
    "*claude-*-4-[78]*": _claude(),
    "*claude-*-4*": _budget_claude(32_000),
    "*claude-sonnet-5-5*": _claude(thinking_off="between_tools", forced_tools=False, bound_thinking=True),
    "*claude-opus-5-5*": _claude(thinking_off="never", forced_tools=False, bound_thinking=True),
    "*claude-fable-5-[12]*": _claude(thinking_off="never", forced_tools=False, bound_thinking=True),
    "*claude-haiku-5-5*": _claude(),
    "*claude-*-5-[6-9]*": _claude(thinking_off="never"),
    "*claude-opus-5*": _claude(),
    "*claude-sonnet-5*": _claude(),
    "*claude-*": _claude(thinking_off="never", max_output_tokens=64_000),
    "*gemini-*-tts*": ModelRules("none"),
    "*gemini-2-5-pro*": ModelRules(budgets=(128, 32768), thinking_off="never"),
    "*gemini-2-5-flash-image*": ModelRules("none"),
    "*gemini-2-5-*": ModelRules(budgets=(0, 24576)),
    "*gemini-[12]-*": ModelRules("none"),
    "*gemini-3-flash*": ModelRules("effort", MINIMAL_TO_HIGH, thinking_off="never"),
    "*gemini-3-[1-6]-flash*": ModelRules("effort", MINIMAL_TO_HIGH, thinking_off="never"),
    "*gemini-*": ModelRules("effort", LOW_TO_HIGH, thinking_off="never"),
    "*gemma-[123]*": ModelRules("none"),
    "gemma[123]*": ModelRules("none"),
    "llama[1-4]*": ModelRules("none"),
    "*nova-2-*": ModelRules("effort", LOW_TO_HIGH),
    "*command-a-reasoning*": ModelRules(),
    "*command-a-plus*": ModelRules(),
    "*command-*": ModelRules("none"),
    "*aya-*": ModelRules("none"),
    "qwen*-vl*": ModelRules(multimodal=True),
    "qwen*-omni*": ModelRules(multimodal=True),
    "qwen*-audio*": ModelRules(multimodal=True),
    "qvq*": ModelRules(multimodal=True),
    "qwen3-[5-9]-plus*": ModelRules(multimodal=True),
    "qwen3-[5-9]-flash*": ModelRules(multimodal=True),
    "qwen3-[5-9]-[0-9]*b*": ModelRules(multimodal=True),
    "qwen3-[89]-max*": ModelRules(multimodal=True),
    "qwen2*": ModelRules("none"),
    "*gpt-oss*": ModelRules("effort", LOW_TO_HIGH, thinking_off="never"),
    "gpt-[34]*": ModelRules("none"),
    "gpt-5*-chat*": ModelRules("none"),
    **dict.fromkeys(
        ("gpt-5", "gpt-5-mini*", "gpt-5-nano*", "gpt-5-2025-*"),
        ModelRules("effort", MINIMAL_TO_HIGH, thinking_off="never", sampling="never"),
    ),
    "gpt-5-[1-9]*": ModelRules("effort", sampling="without_thinking"),
    "gpt-[5-9]*": ModelRules("effort", sampling="never"),
    "o[1-9]*": ModelRules("effort", LOW_TO_HIGH, thinking_off="never", sampling="never"),
}


def rules_for(model: str, overrides: Mapping[str, ModelOverride]) -> ModelRules:
    rules = _from_table(model)
    for pattern, override in overrides.items():
        if _matches(model, pattern):
            rules = structs.replace(rules, **override.model_dump(exclude_none=True))
    return rules


@lru_cache(maxsize=512)
def _from_table(model: str) -> ModelRules:
    return next((rules for pattern, rules in TABLE.items() if _matches(model, pattern)), ModelRules())


def _matches(model: str, pattern: str) -> bool:
    return fnmatchcase(model.lower().replace(".", "-"), pattern.lower().replace(".", "-"))
