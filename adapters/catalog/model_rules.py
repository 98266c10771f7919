"""The ways in which models differ: how they think, and what they reject. The table is in `models`."""

from typing import Annotated, Literal, get_args

from msgspec import Struct
from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from adapters.errors import RequestError

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
EFFORTS: tuple[Effort, ...] = get_args(Effort)
Thinking = Literal["none", "budget", "effort"]
ThinkingOff = Literal["disabled", "between_tools", "never"]
Sampling = Literal["always", "without_thinking", "never"]
ServedBy = Literal["any", "chat", "responses", "responses_for_tools"]

BUDGETS: dict[Effort, int] = {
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
    budgets: tuple[int, int] = (0, 32768)  # The least and the most tokens of thinking that it takes.
    thinking_off: ThinkingOff = "disabled"
    thinks_by_default: bool = False
    bound_thinking: bool = False  # Its signatures hold only while all that precedes them is unchanged.
    forced_tools: bool = True
    sampling: Sampling = "always"
    max_output_tokens: int = 8192  # Sent where the protocol demands a limit and the client gave none.
    output_limit: int | None = None  # The highest token limit that it takes, if that is known.
    prefill: bool = True  # Whether a conversation may end with the model's own turn.
    json_schema: bool = True  # Whether it can be held to a schema, in its answer or in a strict tool.
    # For Claude: the most strict tools in a request, and optional and union parameters in its schemas.
    strict_limits: tuple[int, int, int] = (20, 24, 16)
    streams_tools: bool = True  # If not, Bedrock is asked for the whole answer at once.
    api: ServedBy = "any"  # Which of OpenAI's two APIs serves it, at a vendor that has both.
    multimodal: bool = False  # DashScope serves these at another path, also for text alone.
    images: bool = True  # If it sees none, it gets a note in place of each.
    stop: bool = True  # If it takes no `stop`, the gateway applies that.
    plain_parameters: bool = False  # It refuses a tool's parameter with a name such as `$top`.
    context_tokens: int | None = None  # Its window, as this upstream runs it.

    def nearest_effort(self, wanted: str) -> Effort:
        """The model's next level up from the one that was asked for, or its highest."""
        rank = max(EFFORTS.index(known_effort(wanted)), self.thinking_off == "never")
        offered = sorted(self.efforts, key=EFFORTS.index)
        return next((effort for effort in offered if EFFORTS.index(effort) >= rank), offered[-1])

    def thinks_at(self, effort: str | None) -> bool:
        if self.thinking == "none":
            return False
        return self.thinking_off == "never" or (effort != "none" if effort else self.thinks_by_default)


class ModelOverride(BaseModel):
    """`ModelRules` as settings give them: only what differs."""

    model_config = ConfigDict(extra="forbid")

    thinking: Thinking | None = None
    efforts: Annotated[tuple[Effort, ...], Field(min_length=1)] | None = None
    budgets: tuple[int, int] | None = None
    thinking_off: ThinkingOff | None = None
    thinks_by_default: bool | None = None
    bound_thinking: bool | None = None
    forced_tools: bool | None = None
    sampling: Sampling | None = None
    max_output_tokens: PositiveInt | None = None
    output_limit: PositiveInt | None = None
    prefill: bool | None = None
    json_schema: bool | None = None
    strict_limits: tuple[int, int, int] | None = None
    streams_tools: bool | None = None
    api: ServedBy | None = None
    multimodal: bool | None = None
    context_tokens: PositiveInt | None = None
    images: bool | None = None
    stop: bool | None = None
    plain_parameters: bool | None = None
