"""Streams and requests to build tests from."""

import json

DONE = b"data: [DONE]\n\n"
HI = [{"role": "user", "content": "Hi"}]
PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
CITY = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "get_weather", "description": "Now.", "parameters": CITY}}


def sse(payload, name=None):
    data = b"data: %b\n\n" % json.dumps(payload, ensure_ascii=False).encode()
    return b"event: %b\n%b" % (name.encode(), data) if name else data


def chunk(content=None, finish=None, index=0, **delta):
    """One event of a Chat Completions stream."""
    delta = delta if content is None else {"content": content, **delta}
    return sse(
        {"id": "c1", "model": "m", "choices": [{"index": index, "delta": delta, "finish_reason": finish}]}
    )


def chat_stream(words):
    return b"".join(map(chunk, words)) + chunk(finish="stop") + DONE


def typed(kind, **fields):
    """One event of a protocol that names the type in both the event and its data."""
    return sse({"type": kind, **fields}, kind)


def anthropic_block(index, block, *deltas):
    return b"".join(
        [
            typed("content_block_start", index=index, content_block=block),
            *(typed("content_block_delta", index=index, delta=delta) for delta in deltas),
            typed("content_block_stop", index=index),
        ]
    )


def anthropic_message(*blocks, stop="end_turn"):
    opening = {"id": "msg_1", "model": "claude", "usage": {"input_tokens": 3, "output_tokens": 1}}
    closing = typed("message_delta", delta={"stop_reason": stop}, usage={"output_tokens": 5})
    return b"".join([typed("message_start", message=opening), *blocks, closing, typed("message_stop")])


def anthropic_stream(words):
    deltas = [{"type": "text_delta", "text": word} for word in words]
    return anthropic_message(anthropic_block(0, {"type": "text", "text": ""}, *deltas))


def call(call_id, arguments='{"city":"Oslo"}', name="get_weather"):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def result(call_id, content="Sunny"):
    return {"role": "tool", "tool_call_id": call_id, "content": content}


# A system prompt, an image, parallel calls, their results and a JSON schema.
CONVERSATION = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {
            "role": "user",
            "content": [
                {"type": "text", "text": "Which is warmer?"},
                {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{PNG}"}},
            ],
        },
        {
            "role": "assistant",
            "content": "I will look.",
            "tool_calls": [call("a"), call("b", '{"city":"Rome"}')],
        },
        result("a", "2 °C"),
        result("b", "19 °C"),
    ],
    "tools": [WEATHER],
    "response_format": {"type": "json_schema", "json_schema": {"name": "warmest", "schema": CITY}},
}
