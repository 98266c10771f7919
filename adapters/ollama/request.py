"""The body of a request to `/api/chat`."""

from adapters.base import Endpoint
from adapters.catalog.model_rules import ModelRules
from adapters.errors import unsupported
from adapters.history.calls import IdRule, arguments_object
from adapters.history.conversation import prepare_history
from adapters.history.pairs import error_in_words, joined
from adapters.history.thoughts import thought_of
from adapters.history.turns import split_turns
from adapters.json_values import Json, without_nulls
from adapters.ollama.schema import SchemaWriter
from adapters.request import AudioPart, FilePart, ImagePart, Message, Native, Request, TextPart, inline
from adapters.translation.params import Params
from adapters.translation.parts import unsupported_part

IDS = IdRule(r".{1,64}")
SAMPLING = ("temperature", "top_p", "top_k", "min_p", "seed", "frequency_penalty", "presence_penalty")
LEVELS = {"minimal": "low", "xhigh": "high"}  # Ollama has the other levels by the same names.


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    params.drop_in_messages("name", "cache_control")
    # Templates pair results with calls by order, and many have no place for a second system message.
    system, turns = split_turns(prepare_history(request, model, endpoint, IDS), endpoint.vendor)
    system = [joined(system)] if system else []
    messages = system + [error_in_words(m) for turn in turns for m in turn.results + turn.messages]
    wanted = request.response_format
    window = params.rules.context_tokens
    limits = {"num_predict": params.take_max_tokens(), "num_ctx": window, "stop": params.take_stop()}
    body = {
        "model": model,
        "stream": True,
        "messages": [_message(message, endpoint) for message in messages],
        "tools": _tools(request, params, endpoint.vendor) or None,
        "format": wanted and (wanted.schema or "json"),
        "think": _think(params, endpoint.rules(model)),
        "options": without_nulls(limits) | params.take_as({name: name for name in SAMPLING}) or None,
        "logprobs": params.take("logprobs"),
        "top_logprobs": params.take("top_logprobs"),
        "truncate": False,  # Or it silently forgets the messages that do not fit the context.
    }
    return without_nulls(body)


def _think(params: Params, rules: ModelRules) -> bool | str | None:
    params.thinking_as_effort()
    effort = params.peek("reasoning_effort")
    if effort is None or rules.thinking == "none":
        return None
    if effort == "none" and rules.thinking_off != "never":
        params.take("reasoning_effort")
        return False
    if (level := params.take_effort()) in LEVELS:
        params.adjust("reasoning_effort")
    return LEVELS.get(level, level)


def _tools(request: Request, params: Params, vendor: str) -> list[Json]:
    mode = request.tool_choice.mode if request.tool_choice else "auto"
    if mode == "required":
        raise unsupported("tool_choice", vendor, "a `tool_choice` that forces a call")
    tools = [] if mode == "none" else params.functions()
    if any(tool.strict for tool in tools):
        params.dropped.append("tools.strict")
    writer = SchemaWriter()
    functions = [
        {"name": tool.name, "description": tool.description, "parameters": writer.parameters(tool)}
        for tool in tools
    ]
    return [{"type": "function", "function": without_nulls(function)} for function in functions]


def _message(message: Message, endpoint: Endpoint) -> Json:
    role = "system" if message.role == "developer" else message.role
    fields: Json = {"role": role, "content": message.text}
    if images := [_image(part, endpoint.vendor) for part in message.parts if not isinstance(part, TextPart)]:
        fields["images"] = images
    if role == "tool":
        fields |= {"tool_name": message.call_name or None, "tool_call_id": message.call_id}
    elif role == "assistant":
        calls = [
            {"id": call.id, "function": {"name": call.name, "arguments": arguments_object(call)}}
            for call in message.calls
        ]
        fields |= {"thinking": thought_of(message, endpoint.options) or None, "tool_calls": calls or None}
    return without_nulls(fields)


def _image(part: ImagePart | FilePart | AudioPart | Native, vendor: str) -> str:
    if not isinstance(part, ImagePart):
        raise unsupported_part(part, vendor)
    if not (data := inline(part.url)):
        raise unsupported("messages", vendor, "an `image_url` by address", "Send it as a `data:` URL.")
    return data.base64
