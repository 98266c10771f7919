"""The `parameters` of a generation request."""

from adapters.catalog.model_rules import ModelRules
from adapters.errors import unsupported
from adapters.json_values import Json, without_nulls
from adapters.openai_chat.request import chat_format, chat_tool
from adapters.request import Request, Tool, ToolChoice
from adapters.translation.params import Params
from adapters.translation.thinking_budget import take_budget

SAME_NAME = (
    *("temperature", "top_p", "top_k", "seed", "presence_penalty", "repetition_penalty"),
    *("logprobs", "top_logprobs"),
)
MAX_CHOICES = 4


def build_parameters(request: Request, rules: ModelRules, params: Params, vendor: str) -> Json:
    tools = _tools(request.tool_choice or ToolChoice(), params)
    params.thinking_as_effort()
    params.drop_in_tools("cache_control")
    _drop_what_is_out_of_range(params)
    parameters = {
        "result_format": "message",
        "incremental_output": True,  # Or each event repeats all the text so far.
        "max_tokens": params.take_max_tokens(),
        "stop": params.take_stop(),
        "n": _choices(params, bool(tools), vendor),
        "response_format": request.response_format and chat_format(request.response_format),
        **tools,
        **_thinking(rules, params, forces_tool=tools.get("tool_choice") not in (None, "none")),
        **params.take_as({name: name for name in SAME_NAME}),
    }
    return without_nulls(parameters)


def _tools(choice: ToolChoice, params: Params) -> Json:
    if not (tools := params.functions()):
        return {}
    if any(tool.strict for tool in tools):
        params.dropped.append("tools.strict")
    forced = choice.forced_name and {"type": "function", "function": {"name": choice.forced_name}}
    return {
        "tools": [chat_tool(Tool(tool.name, tool.description or "", tool.parameters)) for tool in tools],
        "tool_choice": forced or (None if choice.mode == "auto" else choice.mode),
        "parallel_tool_calls": params.take("parallel_tool_calls", True),  # Its own default is false.
    }


def _thinking(rules: ModelRules, params: Params, forces_tool: bool) -> Json:
    """A call cannot be forced while the model thinks, as newer ones do unasked."""
    if rules.thinking == "none":
        return {}
    effort = params.peek("reasoning_effort")
    if effort == "none" or forces_tool:
        if rules.thinking_off == "never":
            return {}
        if effort == "none":
            params.take("reasoning_effort")
        return {"enable_thinking": False}
    if effort is None:
        return {}
    # Its `max_tokens` is for the answer alone, so the budget need not leave room.
    budget = take_budget(params, None)
    return {"enable_thinking": True, "thinking_budget": budget}


def _choices(params: Params, has_tools: bool, vendor: str) -> int | None:
    count: int = params.take("n", 1)
    if count > (1 if has_tools else MAX_CHOICES):
        raise unsupported("n", vendor, f"an `n` above {MAX_CHOICES}, or above 1 with `tools`")
    return count if count > 1 else None


def _drop_what_is_out_of_range(params: Params) -> None:
    """OpenAI takes these values."""
    if (params.peek("temperature") or 0) >= 2:
        params.drop("temperature")
    if params.peek("top_p") == 0:
        params.drop("top_p")
    if isinstance(seed := params.peek("seed"), int) and not 0 <= seed < 2**31:
        params.drop("seed")
