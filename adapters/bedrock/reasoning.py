"""How `reasoning_effort` reaches each family of models, and which sampling fields it leaves."""

from msgspec import Struct
from msgspec.structs import replace

from adapters.anthropic.thinking import ThinkingPlan, betas_for, plan_thinking
from adapters.bedrock.families import Family
from adapters.history.turns import Turn
from adapters.json_values import Json, without_nulls
from adapters.request import Request
from adapters.translation.params import Params

OWN_FIELDS = "additionalModelRequestFields"
SAMPLING = {"temperature": "temperature", "top_p": "topP"}


class Plan(Struct):
    inference: Json  # The request's `inferenceConfig`.
    own: Json  # Fields that Converse hands on to the model as they are.
    effort: str | None = None
    replays: bool = True  # Whether earlier reasoning may go back in this mode.


def plan_for_claude(request: Request, turns: list[Turn], params: Params, vendor: str) -> Plan:
    given = request.vendor_params.get(OWN_FIELDS)
    as_claude_sees_it = replace(request, vendor_params=given if isinstance(given, dict) else {})
    max_tokens = params.take_max_tokens_or(params.rules.max_output_tokens)
    thinking = plan_thinking(as_claude_sees_it, turns, params, max_tokens, vendor)
    sampling = thinking.sampling(params, SAMPLING | {"top_k": "top_k"})
    own = {
        "thinking": thinking.config,
        "top_k": sampling.pop("top_k", None),
        "anthropic_beta": betas_for(thinking.config) or None,
    }
    return Plan({"maxTokens": max_tokens} | sampling, without_nulls(own), thinking.effort, thinking.replays)


def plan_for_hidden(request: Request, turns: list[Turn], family: Family, params: Params, vendor: str) -> Plan:
    """The client's own form of thinking says what the model takes, unless a model rule does."""
    asked, effort = params.peek("thinking"), params.peek("reasoning_effort")
    mode = asked.get("type") if isinstance(asked, dict) else None
    if params.rules.thinking == "budget" and mode != "enabled" and effort != "none" and mode != "disabled":
        params.rules = replace(params.rules, thinking="effort")
    if mode not in ("adaptive", "enabled"):
        return plan_for_others(family, params)
    params.rules = replace(params.rules, sampling="without_thinking")  # Only Claude has these two modes.
    plan = plan_for_claude(request, turns, params, vendor)
    if "thinking" in plan.own and effort != "none":
        plan.effort = plan.effort or effort
    return plan


def plan_for_others(family: Family, params: Params) -> Plan:
    """`reasoning_effort` stays in `params`, to be named as dropped, for a model not known to take it."""
    rules, plan = params.rules, Plan(without_nulls({"maxTokens": params.take_max_tokens()}), {})
    params.thinking_as_effort()
    if params.peek("reasoning_effort") and (rules.thinking == "effort" or family.effort == "gpt"):
        if family.effort == "nova" and params.peek("reasoning_effort") == "none":
            params.take("reasoning_effort")  # It thinks only when asked to.
        else:
            _ask_for_level(params.take_effort(), family, plan, params)
    plan.inference |= ThinkingPlan(rules).sampling(params, SAMPLING)
    return plan


def _ask_for_level(level: str, family: Family, plan: Plan, params: Params) -> None:
    if family.effort == "gpt":
        plan.own = {"reasoning": {"effort": level}}
    elif family.effort == "gpt-oss":
        plan.own = {"reasoning_effort": level}
    elif family.effort == "nova":
        plan.own = {"reasoningConfig": _nova_reasoning(level, plan, params)}
    else:
        plan.effort = {"none": "low", "minimal": "low"}.get(level, level)


def _nova_reasoning(level: str, plan: Plan, params: Params) -> Json:
    """At its highest level Nova takes neither sampling fields nor a token limit. A limit matters more."""
    if level == "high" and "maxTokens" in plan.inference:
        level = "medium"
        params.adjust("reasoning_effort")
    elif level == "high":
        params.drop(*SAMPLING)
    return {"type": "enabled", "maxReasoningEffort": level}
