"""A key that an upstream echoes is blotted out of all but the model's output."""

import pytest

from adapters.deltas import CallOpened, Finish, Start, State, Text, VendorFields
from adapters.json_values import encode
from app.pipeline import Pipeline
from app.secrets import Secrets
from app.settings.stream import StreamSettings
from app.stages.base import Context
from tests.support.offline import adapter_for
from tests.support.samples import DONE, anthropic_block, anthropic_message, call, chunk, sse

KEY = "sk-0123456789abcdefghijklmnopqrstuvwxyz"
END = chunk(finish="stop") + DONE


def deltas_of(body, vendor="openai-compatible", api="chat", stops=(), **options):
    adapter, secrets = adapter_for(vendor, **options), Secrets([f"Bearer {KEY}"])
    context = Context(adapter=adapter, settings=StreamSettings(), api=api, stops=stops, secrets=secrets)
    pipeline = Pipeline(context)
    pipeline.feed(body)
    assert pipeline.is_ended
    return pipeline.take()


def only(kind, deltas):
    [delta] = [delta for delta in deltas if type(delta) is kind]
    return delta


ECHOES = {
    "id": sse({"id": KEY, "choices": []}),
    "model": sse({"model": KEY, "choices": []}),
    "a chunk's field": sse({"debug": {"authorization": f"Bearer {KEY}"}, "choices": []}),
    "a choice's field": sse({"choices": [{"delta": {}, "debug": [KEY]}]}),
    "a field's name": chunk(**{KEY: 1}),
    "usage": sse({"choices": [], "usage": {"prompt_tokens": 1, "completion_tokens": 1, "debug": KEY}}),
    "a call's id": chunk(tool_calls=[call(KEY)]),
    "beside audio": chunk(audio={"data": "AAAA"}, debug=KEY),
    "under a name for output": sse({"debug": {"args": {"key": KEY}}, "choices": []}),
    "finish": chunk(finish=KEY),
}


@pytest.mark.parametrize(
    "stages",
    [{}, {"think_tags": "tagged", "cumulative_text": True, "replay_reasoning": "always", "stops": ["END"]}],
    ids=["no stages", "raw stages"],
)
@pytest.mark.parametrize("event", ECHOES.values(), ids=ECHOES)
def test_no_field_keeps_the_key(event, stages):
    shown = encode(deltas_of(event + chunk("Hi") + END, **stages))
    assert b"redacted" in shown and KEY[:10].encode() not in shown


def test_output_is_left_as_it_is():
    deltas = deltas_of(chunk(KEY, audio={"transcript": KEY}) + END)
    assert (only(Text, deltas).text, only(VendorFields, deltas).fields) == (
        KEY,
        {"audio": {"transcript": KEY}},
    )


def test_reasoning_that_must_go_back_to_the_vendor_is_left_as_it_is():
    body = chunk(reasoning=KEY) + chunk(tool_calls=[call("a")]) + END
    deltas = deltas_of(body, replay_reasoning="always")
    assert only(State, deltas).block == {"thought": KEY}
    assert len(only(CallOpened, deltas).id) > len(KEY)  # The state rides in it.


def test_a_vendors_own_block_is_blotted():
    block = anthropic_block(0, {"type": "text", "text": "Hi", "debug": KEY})
    shown = encode(deltas_of(anthropic_message(block), "anthropic", "messages"))
    assert b'"debug":"[redacted]"' in shown and KEY.encode() not in shown


def test_the_rest_of_a_start_and_of_a_finish_is_kept():
    opening = sse({"id": "c1", "model": "m", "created": 7, "choices": []})
    deltas = deltas_of(opening + chunk("a", "stop") + chunk("b", "length", index=1) + DONE)
    assert only(Start, deltas).created == 7
    assert [delta.reason for delta in deltas if type(delta) is Finish] == ["stop", "length"]
