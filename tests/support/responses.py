"""The Responses API on both sides of the gateway: what a client gets, and what an upstream may send."""

import json
from itertools import groupby

from adapters.json_values import encode, load
from app.apis import responses
from tests.support.offline import adapter_for, read, sent_by
from tests.support.samples import CITY, typed

WEATHER = {"type": "function", "name": "get_weather", "parameters": CITY}
USAGE = {"input_tokens": 3, "output_tokens": 5, "total_tokens": 8}


def accept(**fields):
    return responses.ResponsesApi().accept(
        load(encode({"model": "some-model", "input": "Hi", **fields})), {}, "id"
    )


def sent_for(adapter, **fields):
    """What goes upstream for a Responses request with these fields."""
    adapter = adapter_for(adapter) if isinstance(adapter, str) else adapter
    return sent_by(adapter, accept(**fields)[0])


def events_in(frames):
    events = []
    for frame in frames.decode().removesuffix("\n\n").split("\n\n"):
        name, data = frame.splitlines()
        events.append(json.loads(data.removeprefix("data: ")))
        assert name == f"event: {events[-1]['type']}"
    return events


def events_for(adapter, body, **fields):
    """What a client gets of this reply, checked to add up."""
    _, writer = accept(**fields)
    outcome = read(adapter, body, api="responses", writer=writer)
    frames = writer.write(outcome.deltas) + (writer.fail(outcome.error) if outcome.error else b"")
    check_sequence(events := events_in(frames))
    return events


def response_for(adapter, body, **fields):
    return events_for(adapter, body, **fields)[-1]["response"]


def check_sequence(events):
    final = events[-1]["response"]
    assert [event["sequence_number"] for event in events] == list(range(len(events)))
    assert (events[0]["type"], events[-1]["type"]) == ("response.created", f"response.{final['status']}")
    of_items = [event for event in events if "output_index" in event]
    runs = [(index, list(run)) for index, run in groupby(of_items, lambda event: event["output_index"])]
    assert [index for index, _ in runs] == list(range(len(final["output"])))
    assert len({item["id"] for item in final["output"]}) == len(runs)
    for (_, run), item in zip(runs, final["output"], strict=True):
        assert (run[0]["type"], run[0]["item"]["id"]) == ("response.output_item.added", item["id"])
        assert all(event["item_id"] == item["id"] for event in run if "item" not in event)
        if final["status"] != "failed":
            assert (run[-1]["type"], run[-1]["item"]) == ("response.output_item.done", item)
        if item["type"] in ("message", "reasoning", "function_call"):
            parts = item.get("content") or item.get("summary") or ()
            whole = item.get("arguments") or "".join(part.get("text") or part["refusal"] for part in parts)
            assert "".join(event.get("delta", "") for event in run) == whole


def result_of(call, output="Sunny"):
    return {"type": f"{call['type']}_output", "call_id": call["call_id"], "output": output}


def message(text, item_id="msg_1", annotations=(), **fields):
    content = [{"type": "output_text", "text": text, "annotations": list(annotations)}]
    usual = {"type": "message", "id": item_id, "role": "assistant", "status": "completed"}
    return usual | {"content": content} | fields


def reasoning(*passages, item_id="rs_1", secret="gAAA"):
    summary = [{"type": "summary_text", "text": text} for text in passages]
    return {"type": "reasoning", "id": item_id, "summary": summary, "encrypted_content": secret}


def function_call(number=1, arguments='{"city":"Oslo"}', **fields):
    names = {"id": f"fc_{number}", "call_id": f"call_{number}", "name": "get_weather"}
    return {"type": "function_call", **names, "arguments": arguments, "status": "completed"} | fields


def whole_response(*items, status="completed", **fields):
    names = {"id": "resp_1", "object": "response", "model": "gpt", "created_at": 7}
    return names | {"status": status, "output": list(items), "usage": USAGE} | fields


def item_events(index, item):
    place = {"output_index": index, "item_id": item["id"]}
    match item["type"]:
        case "message":
            opening = item | {"content": []}
            deltas = [("output_text", {"delta": part["text"]}) for part in item["content"]]
        case "reasoning":
            opening = item | {"summary": [], "encrypted_content": "partial"}
            deltas = [
                ("reasoning_summary_text", {"summary_index": at, "delta": part["text"]})
                for at, part in enumerate(item["summary"])
            ]
        case "function_call":
            opening, text = item | {"arguments": ""}, item["arguments"]
            deltas = [("function_call_arguments", {"delta": piece}) for piece in (text[:4], text[4:])]
        case _:
            opening, deltas = item | {"status": "in_progress"}, []
    return [
        typed("response.output_item.added", output_index=index, item=opening),
        *(typed(f"response.{kind}.delta", **place, **fields) for kind, fields in deltas),
        typed("response.output_item.done", output_index=index, item=item),
    ]


def responses_stream(*items, status="completed", **fields):
    return b"".join(
        [
            typed("response.created", response=whole_response(status="in_progress", usage=None)),
            *(event for index, item in enumerate(items) for event in item_events(index, item)),
            typed(f"response.{status}", response=whole_response(*items, status=status, **fields)),
        ]
    )
