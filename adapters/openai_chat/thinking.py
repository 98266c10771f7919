"""`reasoning_effort` as a vendor's switch and a model's level, and what thinking rules out."""

from adapters.catalog.model_rules import BUDGETS, EFFORTS, ModelRules
from adapters.catalog.options import Options, ThinkingSwitch
from adapters.json_values import Json
from adapters.translation.params import Params
from adapters.translation.thinking_budget import take_budget

SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs")


def drop_rejected_sampling(params: Params, options: Options, rules: ModelRules) -> None:
    is_thinking = rules.thinks_at(params.peek("reasoning_effort"))
    if rules.sampling == "never" or (is_thinking and rules.sampling == "without_thinking"):
        params.drop(*SAMPLING, "logit_bias")
    if options.max_temperature and (params.peek("temperature") or 0) > options.max_temperature:
        params.drop("temperature")


def thinking_fields(params: Params, options: Options, rules: ModelRules, forces_call: bool) -> Json:
    switch, effort = options.thinking_switch, params.peek("reasoning_effort")
    can_stop = rules.thinking_off != "never"
    if rules.thinking == "none":
        params.drop("reasoning_effort")
        return {}
    if can_stop and effort == "none":
        params.take("reasoning_effort")
        return _switched(switch, is_on=False)
    if can_stop and forces_call and not options.forced_tools_while_thinking:
        params.drop("reasoning_effort")
        return _switched(switch, is_on=False)
    if effort not in EFFORTS:  # None at all, or a word of the vendor's own.
        return {}
    fields = (_switched(switch, is_on=True) if can_stop else {}) | _level(params, switch, rules)
    if fields:
        params.take("reasoning_effort")
    params.drop("reasoning_effort")
    return fields


def _level(params: Params, switch: ThinkingSwitch, rules: ModelRules) -> Json:
    if rules.thinking == "effort" or switch == "reasoning_effort":
        return {"reasoning_effort": params.take_effort()}
    if switch == "enable_thinking":
        return {"thinking_budget": take_budget(params, None, at_least=BUDGETS["minimal"])}
    return {}


def _switched(switch: ThinkingSwitch, is_on: bool) -> Json:
    match switch:
        case "reasoning_effort":
            return {} if is_on else {switch: "none"}
        case "thinking":
            return {switch: {"type": "enabled" if is_on else "disabled"}}
        case "enable_thinking":
            return {switch: is_on}
        case "reasoning":
            return {switch: {"enabled": is_on}}
        case "chat_template_kwargs":
            return {switch: {"enable_thinking": is_on}}
