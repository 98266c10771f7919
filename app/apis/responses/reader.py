"""Reads and checks a Responses request."""

from typing import Any, Literal

from msgspec import Struct

from adapters.errors import RequestError
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.openai_responses.vocabulary import ENCRYPTED_REASONING, LOGPROBS
from adapters.request import Conventions, JsonFormat, Message, Native, Request, Tool, ToolChoice
from app.apis.reading import (
    ModelName,
    Positive,
    Schema,
    checked,
    checked_params,
    checked_vendor_params,
    no_tools_to_call,
)
from app.apis.responses.compaction import TRIGGER, asking_for_a_summary, left_by_compaction, readable
from app.apis.responses.history import History, items_in, untagged
from app.apis.responses.parts import with_plain_task
from app.apis.responses.toolbox import Toolbox

SEND_IT_ALL = "the whole conversation in `input`, with the `output` items of the earlier responses."
NEEDS_A_STORE = {
    "previous_response_id": "needs stored responses, which the gateway's operator can turn on with"
    f" `conversations.keep`. Until then, send {SEND_IT_ALL}",
    "conversation": "needs OpenAI's Conversations API, which the gateway does not serve."
    f" Use `previous_response_id`, or send {SEND_IT_ALL}",
    "background": "needs stored responses, which the gateway's operator can turn on with `resume.keep`."
    " Or use `stream: true`, which stays open through a long answer.",
}
READ_HERE = (
    *("model", "input", "instructions", "stream", "tools", "tool_choice", "text", "reasoning", "include"),
    *("max_output_tokens", "stream_options", "vendor_params", *NEEDS_A_STORE),
)
# Values that ask for what the gateway does anyway.
USUAL: Json = {"truncation": "disabled", "top_logprobs": 0, "metadata": {}}
CONVENTIONS = Conventions(
    {
        "max_completion_tokens": "max_output_tokens",
        "reasoning_effort": "reasoning.effort",
        "response_format": "text.format",
        "verbosity": "text.verbosity",
        "messages": "input",
    }
)


class Body(Struct):
    """The fields that the gateway reads or translates, beside the `Parameters`."""

    model: ModelName
    input: str | list[Any] = []
    instructions: str = ""
    stream: bool = False
    tools: list[Json] = []
    tool_choice: str | Json | None = None
    text: Json = {}
    reasoning: Json = {}
    include: list[str] = []
    max_output_tokens: Positive | None = None
    top_logprobs: int = 0
    vendor_params: Json | None = None
    # This API lacks these two, but adapters would heed them, so they are checked.
    n: Positive = 1
    max_tokens: Positive = 1


class Effort(Struct):
    effort: str | None = None


class AllowedTools(Struct):
    tools: list[Json]
    mode: Literal["auto", "required"] = "auto"


def read_request(fields: Json, toolbox: Toolbox, earlier_items: int = 0, compacts: bool = False) -> Request:
    """The first `earlier_items` of the input came from the store."""
    body = checked(fields, Body)
    for name, advice in NEEDS_A_STORE.items():
        if fields.get(name):
            raise RequestError(f"`{name}` {advice}", name, "unsupported_parameter")
    if "response_format" in fields:
        raise RequestError("On /v1/responses, `response_format` is `text.format`.", "response_format")
    if body.n > 1:
        raise RequestError("/v1/responses gives one answer. For `n`, use /v1/chat/completions.", "n")
    if not (body.input or body.instructions or "prompt" in fields):
        hint = " This is /v1/responses: `messages` goes to /v1/chat/completions." * ("messages" in fields)
        raise RequestError(f"Invalid `input`: It is missing or empty.{hint}", "input")
    toolbox.add(body.tools, "tools")
    history = History(toolbox)
    given = items_in(body.input)
    places = left_by_compaction(given)
    items = [readable(untagged(with_plain_task(given[at]))) for at in places]
    history.read(zip((at - earlier_items for at in places), items, strict=True))
    params = _params(fields, body) | history.params
    choice = _tool_choice(body.tool_choice, toolbox, params) if body.tool_choice else None
    request = Request(
        body.model,
        [Message("system", body.instructions)] * bool(body.instructions) + history.messages,
        body.stream,
        toolbox.tools,
        choice,
        _format(checked(body.text.get("format") or {}, Json, "text.format")),
        checked_params(params),
        checked_vendor_params(body.vendor_params),
        api="responses",
        conventions=CONVENTIONS,
        original=non_null_except(fields, "vendor_params", *NEEDS_A_STORE) | {"input": items},
    )
    if compacts or (items and items[-1].get("type") == TRIGGER):
        return asking_for_a_summary(request, "route" if compacts else "trigger")
    return request


def _params(fields: Json, body: Body) -> Json:
    translated = {
        "max_completion_tokens": body.max_output_tokens,
        "reasoning_effort": checked(body.reasoning, Effort, "reasoning").effort,
        "verbosity": body.text.get("verbosity"),
        "logprobs": LOGPROBS in body.include or body.top_logprobs > 0 or None,
        "include": [name for name in body.include if name not in (LOGPROBS, ENCRYPTED_REASONING)] or None,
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


def _tool_choice(wanted: str | Json, toolbox: Toolbox, params: Json) -> ToolChoice | None:
    """The choice of a hosted tool goes into `params`, where a vendor of another API refuses it."""
    if isinstance(wanted, str):
        choice = checked({"mode": wanted}, ToolChoice, "tool_choice")
        has_function = any(isinstance(tool, Tool) for tool in toolbox.tools)
        hosted = [tool for tool in toolbox.tools if isinstance(tool, Native)]
    else:
        is_list = wanted.get("type") == "allowed_tools"
        allowed = (
            checked(wanted, AllowedTools, "tool_choice") if is_list else AllowedTools([wanted], "required")
        )
        names = tuple(filter(None, map(toolbox.chosen_name, allowed.tools)))
        choice = ToolChoice(allowed.mode if names or allowed.mode == "required" else "none", names)
        has_function = bool(names and toolbox.tools)
        hosted = [Native(tool) for tool in allowed.tools if not toolbox.chosen_name(tool)]
    if choice.mode != "required" or has_function:
        return choice
    if not hosted:
        raise no_tools_to_call()
    params["tool_choice"] = hosted[0]
    return None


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
