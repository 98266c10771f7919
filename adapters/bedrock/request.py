"""The body of a ConverseStream request."""

from adapters.anthropic.clouds import cloud_betas
from adapters.anthropic.request import take_stops
from adapters.anthropic.schema import closed_schema
from adapters.base import Endpoint
from adapters.bedrock.caching import with_cache_points
from adapters.bedrock.families import Family, family_of
from adapters.bedrock.messages import Blocks, tools_in_words
from adapters.bedrock.reasoning import OWN_FIELDS, plan_for_claude, plan_for_hidden, plan_for_others
from adapters.bedrock.tools import offer_tools, tool_choice, tool_entries
from adapters.history.conversation import prepare_history
from adapters.history.turns import split_turns
from adapters.json_values import Json, as_text, without_nulls
from adapters.request import JsonFormat, Request
from adapters.translation.params import Params

SERVICE_TIERS = ("default", "flex", "priority")
# In these lists, what `vendor_params` gives goes beside what we wrote, such as a `systemTool`.
SHARED_LISTS = (("toolConfig", "tools"), (OWN_FIELDS, "anthropic_beta"))


def build_body(request: Request, model: str, endpoint: Endpoint, params: Params) -> Json:
    vendor, family = endpoint.vendor, family_of(model)
    request, tools = offer_tools(request, family, params)
    params.drop_in_messages("name")
    history = prepare_history(request, model, endpoint, family.ids, takes_prefill=not request.response_format)
    system, turns = split_turns(history if tools else list(map(tools_in_words, history)), vendor)
    if family.is_claude:
        plan = plan_for_claude(request, turns, params, vendor)
    elif family.is_hidden:
        plan = plan_for_hidden(request, turns, family, params, vendor)
    else:
        plan = plan_for_others(family, params)
    blocks = Blocks(family, params, vendor, plan.replays and family.replays_reasoning)
    choice, own_choice = tool_choice(request.tool_choice, family, params) if tools else ({}, {})
    stops = take_stops(params, vendor) if family.is_claude else [*filter(None, params.take_stop() or ())]
    output = {"effort": plan.effort, "textFormat": _format(request.response_format)}
    body = {
        "system": blocks.system(system),
        "messages": blocks.messages(turns),
        "inferenceConfig": plan.inference | ({"stopSequences": stops} if stops else {}),
        "toolConfig": tools and {"tools": tool_entries(tools, family, blocks)} | choice,
        "outputConfig": without_nulls(output),
        "serviceTier": params.peek("service_tier") in SERVICE_TIERS and {"type": params.take("service_tier")},
        "guardrailConfig": params.take("guardrailConfig"),
        OWN_FIELDS: plan.own | own_choice | _betas(request, family, plan.own),
    }
    body = {name: value for name, value in body.items() if value}
    if endpoint.options.prompt_cache == "auto" and family.caches == "everything":
        body = with_cache_points(body)
    return _close(body, params)


def _betas(request: Request, family: Family, own: Json) -> Json:
    asked = cloud_betas(request.headers, own.get("anthropic_beta")) if family.is_claude else []
    return {"anthropic_beta": asked} if asked else {}


def _format(wanted: JsonFormat | None) -> Json | None:
    if not (wanted and wanted.schema):
        return None
    schema = as_text(closed_schema(wanted.schema))
    fields = without_nulls({"schema": schema, "name": wanted.name, "description": wanted.description})
    return {"type": "json_schema", "structure": {"jsonSchema": fields}}


def _close(ours: Json, params: Params) -> Json:
    body = params.close(ours)
    for holder, name in SHARED_LISTS:
        written = ours.get(holder, {}).get(name)
        if written and isinstance(body[holder], dict):
            final = body[holder][name]
            if final is not written and isinstance(final, list):
                body[holder][name] = written + [entry for entry in final if entry not in written]
    return body
