"""Stream stages: all that changes an answer's deltas on their way, other than the normalizer.

    adapter -> raw stages -> normalizer -> ordered stages -> writer

A raw stage sees the pieces as the vendor cut them. An ordered stage sees numbered calls, and one finish at
the end. An attempt has only the stages that its context calls for, so most have none.
"""

from adapters.deltas import Delta, RawDelta
from app.repairs import Repairs
from app.stages.base import Context, Stage
from app.stages.compaction import Summary, VendorsCompaction
from app.stages.cumulative import CumulativeText
from app.stages.json_fence import JsonFence
from app.stages.kept_thoughts import KeptThoughts
from app.stages.leaked_calls import LeakedCalls, watches_for_leaks
from app.stages.repetition import Repetition
from app.stages.stop_sequences import StopSequences
from app.stages.surrogates import SurrogateJoiner
from app.stages.think_tags import ThinkTags
from app.stages.tool_names import ClientsParameterNames, ClientsToolNames


def raw_stages(context: Context, repairs: Repairs) -> list[Stage[RawDelta]]:
    """In the order in which they apply."""
    options = context.adapter.endpoint.options
    stages: list[Stage[RawDelta]] = [CumulativeText()] if options.cumulative_text else []
    if _may_be_fenced(context):
        stages.append(JsonFence())
    if options.think_tags != "off":
        stages.append(ThinkTags(starts_open=options.think_tags == "open"))
    if context.stops:
        stages.append(StopSequences(context.stops, context.choices))
    if context.settings.max_repetition:
        stages.append(Repetition(context.settings.max_repetition))
    if watches_for_leaks(context):
        stages.append(LeakedCalls(context, repairs))
    if options.replay_reasoning == "always":
        stages.append(KeptThoughts())
    return stages


def _may_be_fenced(context: Context) -> bool:
    adapter, request = context.adapter, context.request
    return bool(
        adapter.may_fence_json and request and request.response_format and not adapter.is_native(request)
    )


def ordered_stages(context: Context, repairs: Repairs) -> list[Stage[Delta]]:
    """In the order in which they apply."""
    stages: list[Stage[Delta]] = [ClientsToolNames(context.clients_names)] if context.clients_names else []
    if context.clients_parameters:
        stages.append(ClientsParameterNames(context.clients_parameters))
    if (request := context.request) and request.compaction:
        if not context.adapter.is_native(request):
            stages.append(Summary())
        elif request.compaction == "trigger":
            stages.append(VendorsCompaction())
    return [*stages, *context.last_stages]


def add_surrogate_joiner(stages: list[Stage[RawDelta]], repairs: Repairs) -> None:
    """Called when a stream shows a surrogate.

    The joiner goes after `CumulativeText`, since it must see each piece of text only once, and before the
    other stages, since they cannot handle half a character.
    """
    if not any(isinstance(stage, SurrogateJoiner) for stage in stages):
        stages.insert(sum(isinstance(stage, CumulativeText) for stage in stages), SurrogateJoiner(repairs))
