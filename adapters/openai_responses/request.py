"""The body of a Responses request: a Responses client's passes through, any other's is translated."""

from adapters.base import Endpoint
from adapters.catalog.model_rules import EFFORTS, ModelRules
from adapters.catalog.options import Options, ToolSchemas
from adapters.fitting.tool_schemas import fitted_schema
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.openai_chat.side_routes import renamed
from adapters.openai_chat.thinking import drop_rejected_sampling
from adapters.openai_responses.history import own_items, translated_items
from adapters.openai_responses.vocabulary import ENCRYPTED_REASONING, LOGPROBS
from adapters.request import JsonFormat, Request, Tool, ToolChoice
from adapters.tool_schema import NOT_AT_ROOT, object_schema
from adapters.translation.params import Params
from adapters.translation.schemas import with_items

SAME_NAME = (
    *("temperature", "top_p", "top_logprobs", "metadata", "store", "service_tier", "user", "moderation"),
    *("safety_identifier", "prompt_cache_key", "prompt_cache_options", "prompt_cache_retention"),
)
# Clients of this API send these too. They go under this API's names.
FROM_CHAT = ("max_tokens", "max_completion_tokens", "reasoning_effort", "thinking")


def passed_on(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    _drop_rejected(params, endpoint.options)
    body = _completed(_own_fields(request, endpoint.options, params), endpoint, params.rules)
    body |= {"model": model, "input": own_items(request, endpoint)}
    if request.compaction == "route":  # That route refuses the fields that only an answer has.
        return non_null_except(body, "store", "include")
    return body | {"stream": True}


def translated(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    _drop_rejected(params, endpoint.options)
    body = _completed(_translated_fields(request, params), endpoint, params.rules)
    return body | {"model": model, "input": translated_items(request, model, endpoint), "stream": True}


def _drop_rejected(params: Params, options: Options) -> None:
    params.thinking_as_effort()
    params.drop(*options.drop_params)
    drop_rejected_sampling(params, options, params.rules)
    if params.rules.thinking == "none":
        params.drop("reasoning_effort")


def _completed(body: Json, endpoint: Endpoint, rules: ModelRules) -> Json:
    rejected = endpoint.options.drop_params
    body.setdefault("store", False)  # OpenAI would else keep every conversation.
    included = body.get("include", ())
    if rules.thinking == "none" and ENCRYPTED_REASONING in included:  # OpenAI refuses it for such a model.
        body["include"] = [name for name in included if name != ENCRYPTED_REASONING]
    elif _reasons(body, rules, endpoint.vendor) and ENCRYPTED_REASONING not in included:
        body["include"] = [*included, ENCRYPTED_REASONING]
    if "reasoning.summary" in rejected and "reasoning" in body:  # OpenAI refuses it to unverified accounts.
        body["reasoning"] = non_null_except(body["reasoning"], "summary")
    return renamed(non_null_except(body, *rejected), endpoint.options)


def _reasons(body: Json, rules: ModelRules, vendor: str) -> bool:
    """Of a model that is not in the table, such as a deployment on Azure, only the request can say."""
    if rules.thinking == "budget" and vendor in ("openai", "azure"):
        return "reasoning" in body
    return rules.thinking != "none"


def _own_fields(request: Request, options: Options, params: Params) -> Json:
    defaults = options.default_params
    given = {name: defaults[name] for name in SAME_NAME if name in defaults} | request.original
    body = non_null_except(given, "model", "input", "stream", *FROM_CHAT, *params.dropped)
    if params.rules.thinking == "none" or "reasoning_effort" in params.dropped:
        body.pop("reasoning", None)
    elif effort := params.peek("reasoning_effort"):
        level = params.take_effort() if effort in EFFORTS else effort  # Or it is a word of the vendor's own.
        body["reasoning"] = body.get("reasoning", {}) | {"effort": level}
    if limit := params.take_max_tokens():
        body["max_output_tokens"] = limit
    params.take_rest()
    if "tools" in body:
        body["tools"] = [_with_valid_schema(tool, options.tool_schemas) for tool in body["tools"]]
    if "logprobs" in params.dropped and "include" in body:
        body["include"] = [name for name in body["include"] if name != LOGPROBS]
    return body


def _with_valid_schema(tool: Json, dialect: ToolSchemas) -> Json:
    """Only what the vendor would refuse is changed."""
    match tool:
        case {"type": "function", "parameters": dict(schema)}:
            plain = schema if schema.keys().isdisjoint(NOT_AT_ROOT) else object_schema(schema)
            return tool | {"parameters": with_items(fitted_schema(plain, dialect))}
        case {"type": "namespace", "tools": list(tools)}:
            return tool | {"tools": [_with_valid_schema(inner, dialect) for inner in tools]}
    return tool


def _translated_fields(request: Request, params: Params) -> Json:
    params.drop_in_messages("name", "cache_control")
    tools = [_tool(tool) for tool in params.functions()] + _web_search(params.take("web_search_options"))
    text = without_nulls({"format": _format(request.response_format), "verbosity": params.take("verbosity")})
    body = {
        "tools": tools or None,
        "tool_choice": _tool_choice(request.tool_choice) if tools and request.tool_choice else None,
        "parallel_tool_calls": params.take("parallel_tool_calls") if tools else None,
        "text": text or None,
        "reasoning": _reasoning(params),
        "max_output_tokens": params.take_max_tokens(),
        "include": [LOGPROBS] if params.take("logprobs") else None,
    }
    return without_nulls(body) | params.take_as({name: name for name in SAME_NAME})


def _tool(tool: Tool) -> Json:
    """Here, unlike in Chat Completions, a function is strict unless it says otherwise."""
    fields = {"name": tool.name, "description": tool.description, "parameters": with_items(tool.schema)}
    return {"type": "function", **without_nulls(fields), "strict": bool(tool.strict)}


def _web_search(options: object) -> list[Json]:
    if not isinstance(options, dict):
        return []
    match options.get("user_location"):
        case {"approximate": dict(place)}:
            options = options | {"user_location": {"type": "approximate", **place}}
    return [without_nulls(options) | {"type": "web_search"}]


def _tool_choice(choice: ToolChoice) -> str | Json:
    return {"type": "function", "name": choice.forced_name} if choice.forced_name else choice.mode


def _format(wanted: JsonFormat | None) -> Json | None:
    if not wanted:
        return None
    if wanted.schema is None:
        return {"type": "json_object"}
    fields = {"name": wanted.name, "description": wanted.description, "schema": wanted.schema}
    return {"type": "json_schema", **without_nulls(fields), "strict": bool(wanted.strict)}


def _reasoning(params: Params) -> Json | None:
    if not params.peek("reasoning_effort"):
        params.take("reasoning_effort")
        return None
    effort = params.take_effort()
    return {"effort": effort} if effort == "none" else {"effort": effort, "summary": "auto"}
