"""The body of a `streamGenerateContent` request, for a client of another API."""

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.errors import RequestError
from adapters.gemini.contents import Contents
from adapters.gemini.generation import generation_config
from adapters.gemini.schema import gemini_schema
from adapters.gemini.spelling import camel_name
from adapters.history.calls import IdRule
from adapters.history.conversation import prepare_history
from adapters.history.turns import split_turns
from adapters.json_values import Json, without_nulls
from adapters.request import Request, Tool, ToolChoice
from adapters.translation.params import Params
from adapters.translation.web_search import with_own_search

IDS = IdRule(r"[!-~]{1,64}")
# With these in `generationConfig`, Vertex picks a model other than the one in the path.
NAMES_OTHER_MODELS = ("routingConfig", "modelConfig")


def build_body(request: Request, model: str, endpoint: Endpoint, is_vertex: bool) -> tuple[Json, Params]:
    """The body, and what became of the request's fields."""
    vendor, rules = endpoint.vendor, endpoint.rules(model)
    is_gemini_3 = rules.thinking == "effort"  # Or a later one.
    request = with_own_search(request, beside_functions=is_gemini_3)
    request = replace(request, vendor_params=in_camel_case(request.vendor_params))
    params = Params(request, vendor, rules)
    params.thinking_as_effort()
    params.drop_in_messages("name", "cache_control")
    system, turns = split_turns(prepare_history(request, model, endpoint, IDS), vendor)
    contents = Contents(vendor, is_vertex, nests_media=is_gemini_3)
    functions = params.functions()
    tools = [{"functionDeclarations": list(map(_declaration, functions))}] if functions else []
    tools += _search(params)
    tool_config = _tool_config(request.tool_choice or ToolChoice(), functions)
    if functions and (len(tools) > 1 or request.vendor_params.get("tools")) and not is_vertex:
        tool_config["includeServerSideToolInvocations"] = True  # Needed to mix functions with Google's tools.
    body = {
        "systemInstruction": contents.system(system),
        "contents": contents.of(turns),
        "tools": tools or None,
        "toolConfig": tool_config or None,
        "generationConfig": generation_config(request, rules, params, vendor) or None,
        "safetySettings": params.take("safetySettings", params.take("safety_settings")),
        "serviceTier": _service_tier(params),
    }
    return params.close(without_nulls(body)), params


def in_camel_case(vendor_params: Json) -> Json:
    """Google takes both spellings of a name, but not both at once, so they have to merge with ours."""
    spelled = {}
    for name, value in vendor_params.items():
        name = camel_name(name)
        if name in NAMES_OTHER_MODELS:
            raise RequestError(f"`vendor_params` may not set `{name}`.", "vendor_params")
        spelled[name] = in_camel_case(value) if name.endswith("Config") and isinstance(value, dict) else value
    return spelled


def _declaration(tool: Tool) -> Json:
    schema = tool.schema
    has_parameters = schema["properties"] or schema.get("additionalProperties")
    fields = {
        "name": tool.name,
        "description": tool.description or None,
        "parametersJsonSchema": gemini_schema(schema) if has_parameters else None,
    }
    return without_nulls(fields)


def _tool_config(choice: ToolChoice, functions: list[Tool]) -> Json:
    is_strict = any(function.strict for function in functions)
    mode = {"none": "NONE", "required": "ANY", "auto": "VALIDATED" if is_strict else None}[choice.mode]
    if not (functions and mode):
        return {}
    names = {"allowedFunctionNames": [choice.forced_name]} if choice.forced_name else {}
    return {"functionCallingConfig": {"mode": mode, **names}}


def _search(params: Params) -> list[Json]:
    if (options := params.take("web_search_options")) is None:
        return []
    if isinstance(options, dict):
        params.dropped += [f"web_search_options.{name}" for name in options]
    return [{"googleSearch": {}}]


def _service_tier(params: Params) -> str | None:
    tier: str | None = params.peek("service_tier")
    if tier in ("flex", "priority", "default", "auto"):
        params.take("service_tier")
    return tier if tier in ("flex", "priority") else None
