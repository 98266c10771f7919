"""The body of a Chat Completions request."""

from adapters.base import Endpoint
from adapters.history.calls import IdRule, prepare
from adapters.json_values import Json, without_nulls
from adapters.model_rules import ModelRules
from adapters.openai_chat.messages import chat_message
from adapters.params import Params
from adapters.request import Foreign, JsonFormat, Request, Tool, ToolChoice

IDS = IdRule(r".{1,40}")
SAMPLING = ("temperature", "top_p", "frequency_penalty", "presence_penalty", "logprobs", "top_logprobs")
# What a request from another API has in common with this one.
SHARED_PARAMS = (*SAMPLING, "reasoning_effort", "parallel_tool_calls", "user")


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    options, is_native = endpoint.options, request.api == "chat"
    params.drop(*options.drop_params)
    _drop_what_the_model_rejects(params, endpoint.rules(model))
    if params.peek("n") == 1:  # Newer models refuse even that.
        params.take("n")
    tools = [_tool(tool) for tool in (request.tools if is_native else params.functions())]
    if not tools:
        params.drop("parallel_tool_calls")
    messages = prepare(request.messages, endpoint, IDS)
    body = {
        "model": model,
        "messages": [chat_message(message, endpoint, is_native) for message in messages],
        "stream": True,
        "tools": tools or None,
        "tool_choice": _tool_choice(request.tool_choice) if tools and request.tool_choice else None,
        "response_format": _format(request.response_format) if request.response_format else None,
        options.max_tokens_field: params.take_max_tokens(),
    }
    stream_options = params.take("stream_options", {})
    if options.stream_options:  # Usage is logged, also where the client did not ask for it.
        body["stream_options"] = stream_options | {"include_usage": True}
    rest = params.take_rest() if is_native else params.take_as({name: name for name in SHARED_PARAMS})
    return without_nulls(body) | rest


def _drop_what_the_model_rejects(params: Params, rules: ModelRules) -> None:
    is_thinking = params.peek("reasoning_effort") not in (None, "none")
    if rules.sampling == "never" or (is_thinking and rules.sampling == "without_thinking"):
        params.drop(*SAMPLING)
    if rules.thinking == "none":
        params.drop("reasoning_effort")


def _tool(tool: Tool | Foreign) -> Json:
    if isinstance(tool, Foreign):
        return tool.fields
    function = {
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": tool.strict,
    }
    return {"type": "function", "function": without_nulls(function), **tool.extra}


def _tool_choice(choice: ToolChoice) -> str | Json:
    named = [{"type": "function", "function": {"name": name}} for name in choice.names]
    if choice.forced_name:
        return named[0]
    if named:
        return {"type": "allowed_tools", "allowed_tools": {"mode": choice.mode, "tools": named}}
    return choice.mode


def _format(wanted: JsonFormat) -> Json:
    if wanted.schema is None:
        return {"type": "json_object"}
    fields = {"name": wanted.name, "description": wanted.description, "strict": wanted.strict}
    return {"type": "json_schema", "json_schema": without_nulls(fields) | {"schema": wanted.schema}}
