"""One answer in each protocol, cut into events as a test likes."""

import json
from dataclasses import dataclass, field

from tests.support.aws import encode_frame
from tests.support.samples import DONE, anthropic_block, anthropic_message, chunk, sse, typed


@dataclass
class Written:
    """Each text is a list of its pieces. A call is its name and the pieces of its arguments."""

    reasoning: list = field(default_factory=list)
    text: list = field(default_factory=list)
    calls: list = field(default_factory=list)


def _call_pieces(answer, repeats_header=False):
    for index, (name, pieces) in enumerate(answer.calls):
        header = {"index": index, "id": f"call_{index}", "function": {"name": name}}
        yield header
        for piece in pieces:
            base = header if repeats_header else {"index": index, "function": {}}
            yield base | {"function": base["function"] | {"arguments": piece}}


def _messages(answer, repeats_header=False):
    yield from ({"reasoning_content": piece} for piece in answer.reasoning)
    yield from ({"content": piece} for piece in answer.text)
    yield from ({"tool_calls": [piece]} for piece in _call_pieces(answer, repeats_header))


def chat(answer, repeats_header=False):
    events = b"".join(chunk(**delta) for delta in _messages(answer, repeats_header))
    return events + chunk(finish="tool_calls" if answer.calls else "stop") + DONE


def dashscope(answer):
    choices = [{"message": message, "finish_reason": "null"} for message in _messages(answer)]
    choices.append({"message": {}, "finish_reason": "tool_calls" if answer.calls else "stop"})
    return b"".join(sse({"output": {"choices": [choice]}}) for choice in choices)


def anthropic(answer):
    blocks = [
        ({"type": "thinking", "thinking": ""}, "thinking_delta", "thinking", answer.reasoning),
        ({"type": "text", "text": ""}, "text_delta", "text", answer.text),
        *(
            (
                {"type": "tool_use", "id": f"call_{n}", "name": name},
                "input_json_delta",
                "partial_json",
                pieces,
            )
            for n, (name, pieces) in enumerate(answer.calls)
        ),
    ]
    events = (
        anthropic_block(index, block, *({"type": kind, name: piece} for piece in pieces))
        for index, (block, kind, name, pieces) in enumerate(blocks)
    )
    return anthropic_message(*events, stop="tool_use" if answer.calls else "end_turn")


def responses(answer):
    items = [
        ({"type": "reasoning"}, "reasoning_text", answer.reasoning),
        ({"type": "message"}, "output_text", answer.text),
        *(
            (
                {"type": "function_call", "call_id": f"call_{n}", "name": name},
                "function_call_arguments",
                pieces,
            )
            for n, (name, pieces) in enumerate(answer.calls)
        ),
    ]
    events = []
    for index, (item, kind, pieces) in enumerate(items):
        done = item | {"arguments": "".join(pieces)} if "call_id" in item else item
        events += [
            typed("response.output_item.added", output_index=index, item=item),
            *(typed(f"response.{kind}.delta", output_index=index, delta=piece) for piece in pieces),
            typed("response.output_item.done", output_index=index, item=done),
        ]
    return b"".join(events) + typed("response.completed", response={"status": "completed"})


def bedrock(answer):
    def frame(kind, **fields):
        return encode_frame({":event-type": kind}, json.dumps(fields).encode())

    def deltas(index, each):
        return [frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in each]

    frames = deltas(0, ({"reasoningContent": {"text": piece}} for piece in answer.reasoning))
    frames += deltas(1, ({"text": piece} for piece in answer.text))
    for index, (name, pieces) in enumerate(answer.calls, 2):
        start = {"toolUse": {"toolUseId": f"call_{index}", "name": name}}
        frames.append(frame("contentBlockStart", contentBlockIndex=index, start=start))
        frames += deltas(index, ({"toolUse": {"input": piece}} for piece in pieces))
    stop = frame("messageStop", stopReason="tool_use" if answer.calls else "end_turn")
    return b"".join(frames) + stop + frame("metadata", usage={"inputTokens": 1, "outputTokens": 1})


def cohere(answer):
    contents = [{"thinking": piece} for piece in answer.reasoning] + [
        {"text": piece} for piece in answer.text
    ]
    events = [typed("content-delta", delta={"message": {"content": content}}) for content in contents]
    events += [
        typed("tool-call-delta", index=piece["index"], delta={"message": {"tool_calls": piece}})
        for piece in _call_pieces(answer)
    ]
    ending = {"finish_reason": "TOOL_CALL" if answer.calls else "COMPLETE"}
    return b"".join(events) + typed("message-end", delta=ending)


# These two send each call's arguments at once.


def gemini(answer):
    parts = [{"text": piece, "thought": True} for piece in answer.reasoning]
    parts += [{"text": piece} for piece in answer.text]
    parts += [{"functionCall": {"name": name, "args": "".join(pieces)}} for name, pieces in answer.calls]
    candidates = [*({"content": {"parts": [part]}} for part in parts), {"finishReason": "STOP"}]
    return b"".join(sse({"candidates": [candidate]}) for candidate in candidates)


def ollama(answer):
    messages = [{"thinking": piece} for piece in answer.reasoning]
    messages += [{"content": piece} for piece in answer.text]
    messages += [
        {"tool_calls": [{"function": {"name": name, "arguments": "".join(pieces)}}]}
        for name, pieces in answer.calls
    ]
    lines = [*({"message": message} for message in messages), {"message": {}, "done": True}]
    return b"".join(json.dumps(line).encode() + b"\n" for line in lines)


STREAMS = {
    "openai-compatible": chat,
    "dashscope": dashscope,
    "anthropic": anthropic,
    "openai-responses": responses,
    "bedrock": bedrock,
    "cohere": cohere,
    "gemini": gemini,
    "ollama": ollama,
}
