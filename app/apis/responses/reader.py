"""Reads and checks a Responses request."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from adapters.errors import RequestError
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import JsonFormat, Message, Native, Request, Tool, ToolChoice
from app.apis.reading import (
    MAX_MODEL_LENGTH,
    Positive,
    Schema,
    checked,
    checked_each,
    checked_vendor_params,
    no_tools_to_call,
)
from app.apis.responses.history import History, untagged
from app.apis.responses.shapes import SEALED
from app.apis.responses.toolbox import CALLABLE, Toolbox

SEND_IT_ALL = "Send the whole conversation in `input`, with the `output` items of the earlier responses."
NEEDS_A_STORE = {
    "previous_response_id": SEND_IT_ALL,
    "conversation": SEND_IT_ALL,
    "background": "The gateway's operator can turn it on with `resume.keep`."
    " Or use `stream: true`, which stays open through a long answer.",
}
READ_HERE = (
    *("model", "input", "instructions", "stream", "tools", "tool_choice", "text", "reasoning", "include"),
    *("max_output_tokens", "stream_options", "vendor_params", *NEEDS_A_STORE),
)
LOGPROBS = "message.output_text.logprobs"
# Values that ask for what the gateway does anyway.
USUAL: Json = {"truncation": "disabled", "top_logprobs": 0, "metadata": {}}


class Body(Struct):
    """The fields that the gateway reads or translates. Others pass unchecked."""

    model: Annotated[str, Meta(min_length=1, max_length=MAX_MODEL_LENGTH)]
    input: str | list[Any] = []
    instructions: str = ""
    stream: bool = False
    tools: list[Json] = []
    tool_choice: str | Json | None = None
    text: Json = {}
    reasoning: Json = {}
    include: list[str] = []
    max_output_tokens: Positive | None = None
    temperature: float = 1
    top_p: float = 1
    top_logprobs: int = 0
    parallel_tool_calls: bool = True
    vendor_params: Json | None = None
    # Not of this API, but adapters know them from Chat Completions.
    n: Positive = 1
    max_tokens: Positive = 1
    max_completion_tokens: Positive = 1
    frequency_penalty: float = 0
    presence_penalty: float = 0
    stop: str | list[str] = ""
    reasoning_effort: str = ""


class Effort(Struct):
    effort: str | None = None


class Named(Struct):
    name: str
    namespace: str | None = None


class AllowedTools(Struct):
    tools: list[Json]
    mode: Literal["auto", "required"] = "auto"


def read_request(fields: Json, toolbox: Toolbox) -> Request:
    body = checked(fields, Body)
    for name, advice in NEEDS_A_STORE.items():
        if fields.get(name):
            message = f"`{name}` needs stored responses, and the gateway stores none. {advice}"
            raise RequestError(message, name, "unsupported_parameter")
    if "response_format" in fields:
        raise RequestError("On /v1/responses, `response_format` is `text.format`.", "response_format")
    if body.n > 1:
        raise RequestError("/v1/responses gives one answer. For `n`, use /v1/chat/completions.", "n")
    if not (body.input or body.instructions or "prompt" in fields):
        hint = " This is /v1/responses: `messages` goes to /v1/chat/completions." * ("messages" in fields)
        raise RequestError(f"Invalid `input`: It is missing or empty.{hint}", "input")
    toolbox.add(body.tools, "tools")
    history = History(toolbox)
    given = [{"role": "user", "content": body.input}] if isinstance(body.input, str) else body.input
    items = [untagged(item) for item in checked_each(given, list[Json], "input")]
    history.read(items)
    request = Request(
        body.model,
        [Message("system", body.instructions)] * bool(body.instructions) + history.messages,
        body.stream,
        toolbox.tools,
        response_format=_format(checked(body.text.get("format") or {}, Json, "text.format")),
        params=_params(fields, body) | history.params,
        vendor_params=checked_vendor_params(body.vendor_params),
        api="responses",
        original=non_null_except(fields, "vendor_params", *NEEDS_A_STORE) | {"input": items},
    )
    if body.tool_choice:
        _choose_tools(request, body.tool_choice, toolbox)
    return request


def _params(fields: Json, body: Body) -> Json:
    translated = {
        "max_completion_tokens": body.max_output_tokens,
        "reasoning_effort": checked(body.reasoning, Effort, "reasoning").effort,
        "verbosity": body.text.get("verbosity"),
        "logprobs": LOGPROBS in body.include or body.top_logprobs > 0 or None,
        "include": [name for name in body.include if name not in (LOGPROBS, SEALED)] or None,
    }
    untranslated = {
        "reasoning": non_null_except(body.reasoning, "effort", "summary", "generate_summary"),
        "text": non_null_except(body.text, "format", "verbosity"),
    }
    return (
        {
            name: value
            for name, value in non_null_except(fields, *READ_HERE).items()
            if value != USUAL.get(name)
        }
        | {f"{outer}.{name}": value for outer, inner in untranslated.items() for name, value in inner.items()}
        | without_nulls(translated)
    )


def _choose_tools(request: Request, wanted: str | Json, toolbox: Toolbox) -> None:
    if isinstance(wanted, str):
        choice = checked({"mode": wanted}, ToolChoice, "tool_choice")
        has_function = any(isinstance(tool, Tool) for tool in request.tools)
        hosted = [tool for tool in request.tools if isinstance(tool, Native)]
    else:
        is_list = wanted.get("type") == "allowed_tools"
        allowed = (
            checked(wanted, AllowedTools, "tool_choice") if is_list else AllowedTools([wanted], "required")
        )
        named = [
            checked(tool, Named, "tool_choice") for tool in allowed.tools if tool.get("type") in CALLABLE
        ]
        names = tuple(toolbox.flat_name(tool.name, tool.namespace) for tool in named)
        choice = ToolChoice(allowed.mode if names or allowed.mode == "required" else "none", names)
        has_function = bool(names and request.tools)
        hosted = [Native(tool) for tool in allowed.tools if tool.get("type") not in CALLABLE]
    if choice.mode != "required" or has_function:
        request.tool_choice = choice
    elif hosted:
        request.params["tool_choice"] = hosted[0]
    else:
        raise no_tools_to_call()


def _format(fields: Json) -> JsonFormat | None:
    match fields.get("type", "text"):
        case "text":
            return None
        case "json_object":
            return JsonFormat()
        case "json_schema":
            wanted = checked(fields, Schema, "text.format")
            return JsonFormat(wanted.schema, wanted.name, wanted.description, wanted.strict)
    raise RequestError("`text.format.type` must be text, json_object or json_schema.", "text.format")
