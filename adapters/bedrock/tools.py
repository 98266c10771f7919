"""Which tools a model is offered, and Converse's `toolConfig` for them."""

from msgspec.structs import replace

from adapters.anthropic.schema import closed_schema
from adapters.anthropic.strict import can_enforce, within_limits
from adapters.bedrock.families import Family
from adapters.bedrock.messages import Blocks
from adapters.history.turns import is_blank
from adapters.json_values import Json, without_nulls
from adapters.request import JsonFormat, Request, Tool, ToolChoice
from adapters.translation.json_in_words import with_format_in_words
from adapters.translation.params import Params

# Stands in for a `response_format`. The reader makes the answer's text of its input.
ANSWER_TOOL = "ssegate_final_answer"


def offer_tools(request: Request, family: Family, params: Params) -> tuple[Request, list[Tool]]:
    """The tools that may be called, and the request as it stands once its format has found a place."""
    choice, wanted = request.tool_choice or ToolChoice(), request.response_format
    tools = [] if choice.mode == "none" else params.functions()
    if wanted and (family.answers_by_tool or not can_enforce(wanted, params)):
        if params.rules.forced_tools and (wanted.schema or {}).get("type") == "object":
            request = _with_answer_tool(request, wanted, tools, params)
        elif not can_enforce(wanted, params):
            request = with_format_in_words(request, params)
    if family.strict_tools:
        return request, within_limits(tools, request.response_format, params)
    if any(tool.strict for tool in tools):
        params.name_dropped("tools.strict")
    return request, tools


def _with_answer_tool(request: Request, wanted: JsonFormat, tools: list[Tool], params: Params) -> Request:
    """Adds the tool to `tools`."""
    choice = request.tool_choice or ToolChoice()
    if wanted.strict:
        params.dropped.append("response_format.strict")
    if choice.mode != "required":  # Or else this answer is a call of the client's, and has no format.
        description = f"Give your final answer with this tool. {wanted.description or ''}".strip()
        choice = ToolChoice("required", () if tools else (ANSWER_TOOL,))
        tools.append(Tool(ANSWER_TOOL, description, wanted.schema))
    return replace(request, response_format=None, tool_choice=choice)


def tool_entries(tools: list[Tool], family: Family, blocks: Blocks) -> list[Json]:
    entries = []
    for tool in tools:
        is_strict = tool.strict and family.strict_tools
        spec = {
            "name": tool.name,
            "description": None if is_blank(tool.description or "") else tool.description,
            "inputSchema": {"json": closed_schema(tool.schema) if is_strict else tool.schema},
            "strict": is_strict or None,
        }
        entries += [{"toolSpec": without_nulls(spec)}, *blocks.cache_point(tool.extra, in_tools=True)]
    return entries


def tool_choice(choice: ToolChoice | None, family: Family, params: Params) -> tuple[Json, Json]:
    """Fields for `toolConfig` and for the model itself. `auto` goes unsaid: many models refuse any choice."""
    choice = choice or ToolChoice()
    fields = without_nulls({"name": choice.forced_name})
    kind = "tool" if fields else "any" if choice.mode == "required" else "auto"
    if family.is_claude and params.take("parallel_tool_calls") is False:
        return {}, {"tool_choice": {"type": kind, **fields, "disable_parallel_tool_use": True}}
    return {} if kind == "auto" else {"toolChoice": {kind: fields}}, {}
