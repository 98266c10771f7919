"""The body of a Messages request: a Messages client's passes through, any other's is translated."""

from adapters.anthropic.foreign import without_foreign_state
from adapters.anthropic.messages import cached, system_blocks, turn_message
from adapters.anthropic.schema import closed_schema
from adapters.anthropic.strict import can_enforce, within_limits
from adapters.anthropic.thinking import plan_thinking
from adapters.base import Endpoint
from adapters.errors import unsupported
from adapters.history.calls import IdRule
from adapters.history.conversation import prepare_history
from adapters.history.turns import split_turns
from adapters.json_values import Json, without_nulls
from adapters.request import JsonFormat, Request, Tool, ToolChoice
from adapters.translation.json_in_words import with_format_in_words
from adapters.translation.params import Params
from adapters.translation.prefill import token_limits

IDS = IdRule(r"[a-zA-Z0-9_-]{1,128}", prefix="toolu_")
TOOL_MODES = {"auto": "auto", "none": "none", "required": "any"}


def passed_on(request: Request, model: str, params: Params) -> Json:
    params.take_rest()
    # The model goes last, since servers in Go read a name in any case and take the last one.
    body = {name: value for name, value in request.original.items() if name != "model"}
    messages = body["messages"]
    if request.answer_so_far:
        messages, body = _ending_with(request.answer_so_far, messages), body | token_limits(request)
    return body | {"messages": without_foreign_state(messages), "model": model}


def _ending_with(text: str, messages: list[Json]) -> list[Json]:
    """The last turn may be the client's own prefill, and hold blocks that the gateway has no name for."""
    *earlier, last = messages
    if last["role"] != "assistant":
        earlier, last = messages, {"role": "assistant", "content": []}
    content = last["content"]
    blocks = [{"type": "text", "text": content}] if isinstance(content, str) else list(content)
    begun = blocks.pop() if blocks and blocks[-1].get("type") == "text" else {"type": "text", "text": ""}
    blocks.append(begun | {"text": begun["text"].rstrip() + text})
    return [*earlier, last | {"content": blocks}]


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    vendor, rules = endpoint.vendor, endpoint.rules(model)
    if request.response_format and not can_enforce(request.response_format, params):
        request = with_format_in_words(request, params)
    history = prepare_history(request, model, endpoint, IDS, takes_prefill=not request.response_format)
    system, turns = split_turns(history, vendor)
    params.drop_in_messages("name")
    max_tokens = params.take_max_tokens_or(rules.max_output_tokens)
    thinking = plan_thinking(request, turns, params, max_tokens, vendor)
    messages = [turn_message(turn, vendor, thinking.replays) for turn in turns]
    _trim_prefill(messages)
    tools = [_tool(tool) for tool in within_limits(params.functions(), request.response_format, params)]
    output = without_nulls({"effort": thinking.effort, "format": _format(request.response_format)})
    body = {
        "model": model,
        "stream": True,
        "max_tokens": max_tokens,
        "system": system_blocks(system, vendor) or None,
        "messages": messages,
        "tools": tools or None,
        "tool_choice": _tool_choice(request.tool_choice, params) if tools else None,
        "thinking": thinking.config,
        "output_config": output or None,
        "stop_sequences": take_stops(params, vendor),
        "metadata": _metadata(params),
        "cache_control": params.take("cache_control"),
        **thinking.sampling(params, {"temperature": "temperature", "top_p": "top_p", "top_k": "top_k"}),
    }
    return without_nulls(body)


def take_stops(params: Params, vendor: str) -> list[str] | None:
    stops = [stop for stop in params.take_stop() or () if stop]
    if any(stop.isspace() for stop in stops):
        raise unsupported("stop", vendor, "a `stop` of white space alone on Claude")
    return stops or None


def _trim_prefill(messages: list[Json]) -> None:
    """An answer may not be continued from white space."""
    if messages and messages[-1]["role"] == "assistant":
        for block in messages[-1]["content"][-1:]:
            if block.get("type") == "text":
                block["text"] = block["text"].rstrip()


def _tool(tool: Tool) -> Json:
    fields = {
        "name": tool.name,
        "description": tool.description or None,
        "input_schema": closed_schema(tool.schema) if tool.strict else tool.schema,
        "strict": tool.strict or None,
    }
    return cached(without_nulls(fields), tool.extra)


def _tool_choice(choice: ToolChoice | None, params: Params) -> Json | None:
    one_at_a_time = params.take("parallel_tool_calls") is False
    if not (choice or one_at_a_time):
        return None
    choice = choice or ToolChoice()
    fields: Json = {"type": TOOL_MODES[choice.mode]}
    if choice.forced_name:
        fields = {"type": "tool", "name": choice.forced_name}
    if one_at_a_time and choice.mode != "none":
        fields["disable_parallel_tool_use"] = True
    return fields


def _format(wanted: JsonFormat | None) -> Json | None:
    return (
        {"type": "json_schema", "schema": closed_schema(wanted.schema)} if wanted and wanted.schema else None
    )


def _metadata(params: Params) -> Json | None:
    for name in ("safety_identifier", "user"):
        user = params.peek(name)
        if isinstance(user, str) and user and "@" not in user:  # The id must be opaque: no e-mail address.
            return {"user_id": params.take(name)}
    return None
