"""A large body is read in steps, which must change nothing of what is read or refused."""

import pytest

from adapters.errors import RequestError
from adapters.json_values import MAX_NESTING, load
from app.apis import APIS
from app.apis.reading import CHECKED_AT_ONCE
from app.server.intake import load_in_steps


def nested(levels):
    return b"[" * levels + b"]" * levels


def outcome(read, content):
    try:
        return read(content)
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize(
    "content",
    [
        b'{"messages": [ {"a": [1, {"b": null}]}, 2, "three" ], "n": 1.5, "stop": ["x"], "tools": []}',
        b'{"messages": [{"a": 1}], "messages": [{"a": 2}]}',
        rb'{"messages": [{"content": "half \ud83d"}], "user": "\ude00"}',
        rb'{"\ud83d": 1}',
        b'{"messages": [{"content": "\xff"}]}',
        b'{"messages": [{"a": NaN}]}',
        b'{"messages": [{"a": 1},]}',
        b'[{"a": 1}]',
        *(b'{"a": %b}' % nested(levels) for levels in (MAX_NESTING - 1, MAX_NESTING, 100_000)),
        *(b'{"a": [{"b": %b}]}' % nested(levels) for levels in (MAX_NESTING - 3, MAX_NESTING - 2)),
    ],
    ids=lambda content: content[:40],
)
def test_steps_give_what_one_call_gives(content):
    assert outcome(load_in_steps, content) == outcome(load, content)


@pytest.mark.parametrize(
    ("path", "field"),
    [("/v1/chat/completions", "messages"), ("/v1/messages", "messages"), ("/v1/responses", "input")],
)
def test_a_fault_late_in_a_long_history_is_named_by_its_place(path, field):
    history = [{"role": "user", "content": "Hi"}] * (CHECKED_AT_ONCE + 5)
    request, _ = APIS[path].accept({"model": "m", field: history}, {}, "id")
    assert len(request.messages) == len(history)
    with pytest.raises(RequestError) as refusal:
        APIS[path].accept({"model": "m", field: [*history, 7]}, {}, "id")
    assert refusal.value.param == f"{field}[{len(history)}]"
