"""The `input` of a request: ids that the vendor takes, and its own reasoning back where it stood."""

from collections import Counter, deque
from collections.abc import Iterator
from itertools import groupby

from adapters.base import Endpoint
from adapters.history.calls import IdRule, arguments_text, fit_calls, issuers_of
from adapters.history.conversation import VALID_NAME, prepare_history, with_valid_names
from adapters.history.packed_ids import unpack
from adapters.history.pairs import CLOSING_TAG, NO_RESULT, opening_tag
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.openai_responses.messages import items_of
from adapters.openai_responses.vocabulary import (
    CALLS,
    RESULTS,
    call_id_field,
    is_built_in_call,
    is_built_in_result,
    kind_of,
)
from adapters.request import Message, Request, ToolCall

IDS = IdRule(r".{1,64}")


def own_items(request: Request, endpoint: Endpoint) -> list[Json]:
    messages = with_valid_names(fit_calls(request.messages, endpoint, IDS), request)
    given = [item for item in request.original["input"] if kind_of(item) != "item_reference"]
    return _paired(_fitted(given, messages, endpoint))


def translated_items(request: Request, model: str, endpoint: Endpoint) -> list[Json]:
    messages = prepare_history(request, model, endpoint, IDS)
    given = [item for message in messages for item in items_of(message, endpoint.vendor)]
    return _fitted(given, messages, endpoint)


def _fitted(given: list[Json], messages: list[Message], endpoint: Endpoint) -> list[Json]:
    """The messages have the same calls and results as the items, in the same order."""
    calls = (call for message in messages for call in message.calls)
    result_ids = (message.call_id for message in messages if message.role == "tool")
    items: list[Json] = []
    for by_model, run in groupby(given, _is_by_model):
        if by_model:
            items += _turn([_with_result_id(item, result_ids) for item in run], calls, issuers_of(endpoint))
        else:
            items += [_with_result_id(item, result_ids) for item in run]
    return items


def _with_result_id(item: Json, result_ids: Iterator[str]) -> Json:
    is_result = kind_of(item) in RESULTS or is_built_in_result(item)
    return item | {call_id_field(item): next(result_ids)} if is_result else item


def _paired(items: list[Json]) -> list[Json]:
    """This API pairs by id, so the order may stay. It refuses a call or an output that stands alone."""
    called: set[str] = set()  # Also by a shell's call, whose output is a function's.
    answered: set[str] = set()
    kept: list[Json] = []
    for item in items:
        call_id = str(item.get("call_id"))
        if kind_of(item) not in RESULTS:
            called.add(call_id)
        elif call_id in called:
            answered.add(call_id)
        else:
            item = _output_in_words(item)
        kept.append(item)
    fitted: list[Json] = []
    for _, group in groupby(kept, _is_by_model):
        run = list(group)
        fitted += run + [
            {"type": f"{kind_of(item)}_output", "call_id": item["call_id"], "output": NO_RESULT}
            for item in run
            if kind_of(item) in CALLS and item["call_id"] not in answered
        ]
    return fitted


def _output_in_words(item: Json) -> Json:
    output = item.get("output") or ""
    parts = [_input_text(output)] if isinstance(output, str) else output
    content = [_input_text(opening_tag(item.get("name"))), *parts, _input_text(CLOSING_TAG)]
    return {"type": "message", "role": "user", "content": content}


def _input_text(text: str) -> Json:
    return {"type": "input_text", "text": text}


def _is_by_model(item: Json) -> bool:
    return item["role"] == "assistant" if kind_of(item) == "message" else kind_of(item) not in RESULTS


def _turn(given: list[Json], calls: Iterator[ToolCall], issuers: tuple[str, ...]) -> list[Json]:
    """The state comes from the client's reasoning items or, if it kept none, from the ids of its calls."""
    given = [own for item in given for own in _unsealed(item, issuers)]
    has_reasoning = any(kind_of(item) == "reasoning" for item in given)
    items: list[Json] = []
    before: list[Json] = []
    for item in given:
        # OpenAI refuses an id of its own without the reasoning that led to it, and any other vendor's.
        item = _tidied(item, keeps_id=has_reasoning)
        if is_built_in_call(item):
            item = non_null_except(item, *(() if has_reasoning else ("id",))) | {"call_id": next(calls).id}
        if kind_of(item) not in CALLS:
            before.append(item)
            continue
        call = next(calls)
        item["call_id"] = call.id
        if not VALID_NAME.fullmatch(item["name"]):
            item["name"] = call.name
        if kind_of(item) == "function_call":
            item["arguments"] = arguments_text(call)
        items += [*before, item] if has_reasoning else _with_state(before, item, call.state)
        before = []
    while before and kind_of(before[-1]) == "reasoning":  # It is refused with nothing after it.
        before.pop()
    return items + before


def _unsealed(item: Json, issuers: tuple[str, ...]) -> list[Json]:
    if kind_of(item) != "reasoning":
        return [item]
    blocks = unpack(item.get("encrypted_content") or "", *issuers)[1]
    return [block for block in blocks if block.get("type") == "reasoning"]


def _tidied(item: Json, keeps_id: bool) -> Json:
    """SDKs add fields and nulls to the items that they hand out."""
    if kind_of(item) in CALLS:
        return non_null_except(item, "parsed_arguments", *(() if keeps_id else ("id", "status")))
    if kind_of(item) != "message":
        return item
    content = item.get("content") or ""
    if keeps_id and item.get("id") and isinstance(content, list):
        return without_nulls(item) | {"content": [non_null_except(part, "parsed") for part in content]}
    if isinstance(content, list):
        content = "".join(str(part.get("text") or part.get("refusal") or "") for part in content)
    return without_nulls(
        {"type": "message", "role": "assistant", "content": content, "phase": item.get("phase")}
    )


def _with_state(before: list[Json], call: Json, state: list[Json]) -> list[Json]:
    """Rebuilds the items before a call from its state.

    Of a message, the state has only its place and ids, so the text comes from `before`.
    """
    kinds = Counter(str(block.get("type")) for block in state)
    texts = deque(item for item in before if kind_of(item) == "message")
    surplus = len(texts) - kinds["message"]
    items = []
    for item in before:
        if kind_of(item) == "message" and surplus > 0:
            surplus -= 1
            items.append(texts.popleft())
        elif kind_of(item) != "message" and kind_of(item) not in kinds:
            items.append(item)
    for block in state:
        if block.get("type") == "message":
            items += [_as_issued(texts.popleft(), block)] if texts else []
        elif block.get("type") == "function_call":
            call = block | call
        else:
            items.append(block)
    return [*items, call]


def _as_issued(message: Json, names: Json) -> Json:
    if "id" not in names:
        return message | names
    content = [{"type": "output_text", "text": message["content"], "annotations": []}]
    return message | names | {"status": "completed", "content": content}
