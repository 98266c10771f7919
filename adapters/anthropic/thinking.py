"""How `reasoning_effort` reaches Claude, on any protocol, and what thinking rules out."""

from collections.abc import Mapping
from dataclasses import dataclass

from adapters.catalog.model_rules import ModelRules
from adapters.errors import unsupported
from adapters.history.turns import Turn
from adapters.json_values import Json, without_nulls
from adapters.request import Request
from adapters.translation.params import Params
from adapters.translation.thinking_budget import take_budget

MIN_BUDGET = 1024


@dataclass
class ThinkingPlan:
    rules: ModelRules
    config: Json | None = None  # The request's `thinking` field.
    effort: str | None = None
    replays: bool = True  # Whether earlier thinking blocks go back.

    def sampling(self, params: Params, names: Mapping[str, str]) -> Json:
        """The sampling fields that the model takes in this mode, under `names`. The rest are left."""
        is_thinking = self.config is not None and self.config["type"] != "disabled"
        if self.rules.sampling == "never" or (is_thinking and self.rules.sampling == "without_thinking"):
            return {}
        if (params.peek("temperature") or 0) > 1:
            params.drop("temperature")
        if params.peek("temperature") is not None and self.rules.sampling != "always":
            params.drop("top_p")  # Claude takes one of the two.
        return params.take_as(names)


def plan_thinking(
    request: Request, turns: list[Turn], params: Params, max_tokens: int, vendor: str
) -> ThinkingPlan:
    """`reasoning_effort` stays in `params`, to be named as dropped, where it cannot be honoured."""
    rules = params.rules
    forces_tool = request.tool_choice is not None and request.tool_choice.mode == "required"
    if forces_tool and not rules.forced_tools:
        raise unsupported("tool_choice", vendor, "a `tool_choice` that forces a call on this model")
    if isinstance(own := request.vendor_params.get("thinking"), dict):
        return ThinkingPlan(rules, {"type": own.get("type")})
    asked = params.peek("thinking") if isinstance(params.peek("thinking"), dict) else {}
    has_effort = params.peek("reasoning_effort") is not None
    params.thinking_as_effort()
    effort = params.peek("reasoning_effort")
    if effort is None or rules.thinking == "none":
        return ThinkingPlan(rules, _adaptive(rules) if rules.bound_thinking else None)
    if effort == "none" and rules.thinking_off != "never":
        params.take("reasoning_effort")
        return ThinkingPlan(rules, {"type": rules.thinking_off}, replays=rules.thinking_off != "disabled")
    display = without_nulls({"display": asked.get("display")})
    takes_budget = params.budget and rules.budgets[1] > 0
    if rules.thinking == "effort" and not takes_budget:
        level = params.take_effort()
        if params.budget:
            params.adjust("thinking")
        leaves_it_to_claude = asked.get("type") == "adaptive" and not has_effort
        return ThinkingPlan(rules, _adaptive(rules) | display, None if leaves_it_to_claude else level)
    if forces_tool or max_tokens <= MIN_BUDGET or not _may_think(turns):
        return ThinkingPlan(rules, replays=False)
    budget = take_budget(params, max_tokens, MIN_BUDGET)
    return ThinkingPlan(rules, {"type": "enabled", "budget_tokens": budget} | display)


def betas_for(config: Json | None) -> list[str]:
    """The betas that this `thinking` field needs."""
    return ["thinking-binding-controls-2026-08-01"] if "block_binding" in (config or ()) else []


def _adaptive(rules: ModelRules) -> Json:
    config: Json = {"type": "adaptive", "display": "summarized"}
    # If a client has edited its history, Claude is to drop the thinking and not refuse the request.
    if rules.bound_thinking:
        config["block_binding"] = {"prefix_mismatch_behavior": "drop_block"}
    return config


def _may_think(turns: list[Turn]) -> bool:
    """With a budget, a tool loop must have opened with thinking, and an answer cannot be prefilled."""
    if turns and turns[-1].by_model:
        return False
    opening = None
    for turn in reversed(turns):
        if turn.by_model:
            opening = turn
        elif not turn.results:
            break
    return opening is None or any(call.state for message in opening.messages for call in message.calls)
