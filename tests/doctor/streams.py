"""Streams of every protocol, and captures of them."""

import json

from app.capture.format import Capture, Ending, Head, lines_of
from tests.support.aws import encode_frame
from tests.support.samples import DONE, anthropic_block, anthropic_message, chunk, sse, typed


def captured(reads, ending=None, vendor="openai", **head):
    """A capture file. `reads` are (seconds, bytes)."""
    ending = ending or Ending("clean", reads[-1][0])
    return b"".join(lines_of(Capture(Head(vendor=vendor, **{"status": 200} | head), reads, ending)))


def frame(name, **payload):
    return encode_frame({":event-type": name, ":message-type": "event"}, json.dumps(payload).encode())


def call_piece(arguments, index=0, name=None, call_id=None):
    function = {"arguments": arguments} | ({"name": name} if name else {})
    return chunk(tool_calls=[{"function": function, "id": call_id, "index": index}])


def every_protocol(text, arguments):
    """By vendor, a whole answer that thinks `text`, says it, and calls a tool that is also named so."""
    whole = json.dumps(arguments, ensure_ascii=False)
    pieces = [whole[at : at + 3] for at in range(0, len(whole), 3)]
    token = {"token": text, "logprob": -0.5, "bytes": list(text.encode())}
    source = {"url": f"https://example.com/{text}", "title": text}
    call = {"id": "call_1", "function": {"name": text, "arguments": whole}}
    item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": text}
    parts = [{"text": text, "thought": True}, {"text": text}]
    parts.append({"functionCall": {"name": text, "args": arguments}, "thoughtSignature": text})
    said = {
        "content": text,
        "thinking": text,
        "tool_calls": [{"function": {"name": text, "arguments": arguments}}],
    }

    def cohere(kind, **message):
        return typed(kind, index=0, delta={"message": message})

    def bedrock(index, **delta):
        return frame("contentBlockDelta", contentBlockIndex=index, delta=delta)

    streams = {
        "openai-compatible": [
            f": {text}\nid: {text}\n\n".encode(),
            chunk(reasoning_content=text, annotations=[{"url_citation": source}]),
            sse(
                {
                    "choices": [
                        {"delta": {"content": text}, "logprobs": {"content": [token]}, "stop_reason": text}
                    ]
                }
            ),
            sse({"choices": [], "vendor_field": {text: [text], "type": text}}),
            call_piece("", name=text, call_id="call_1"),
            *map(call_piece, pieces),
            chunk(finish="tool_calls") + DONE,
        ],
        "anthropic": [
            anthropic_message(
                anthropic_block(
                    0,
                    {"type": "thinking"},
                    {"type": "thinking_delta", "thinking": text},
                    {"type": "signature_delta", "signature": text},
                ),
                anthropic_block(
                    1, {"type": "text", "text": text}, {"type": "citations_delta", "citation": source}
                ),
                anthropic_block(
                    2,
                    {"type": "tool_use", "id": "call_1", "name": text},
                    *({"type": "input_json_delta", "partial_json": piece} for piece in pieces),
                ),
                stop="tool_use",
            )
        ],
        "openai-responses": [
            typed("response.created", response={"id": "resp_1", "created_at": 1.0, "instructions": text}),
            typed("response.output_text.delta", output_index=0, content_index=0, delta=text),
            typed("response.output_item.added", output_index=1, item=item | {"arguments": ""}),
            *(
                typed("response.function_call_arguments.delta", output_index=1, delta=piece)
                for piece in pieces
            ),
            typed("response.output_item.done", output_index=1, item=item | {"arguments": whole}),
            typed("response.completed", response={"status": "completed", "metadata": {text: text}}),
        ],
        "gemini": [sse({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})],
        "bedrock": [
            frame("messageStart", role="assistant"),
            bedrock(0, reasoningContent={"text": text}),
            bedrock(1, text=text),
            frame(
                "contentBlockStart", contentBlockIndex=2, start={"toolUse": {"toolUseId": "a", "name": text}}
            ),
            *(bedrock(2, toolUse={"input": piece}) for piece in pieces),
            frame("messageStop", stopReason="tool_use"),
            frame("metadata", usage={"inputTokens": 3, "outputTokens": 5}),
        ],
        "cohere": [
            typed("message-start", id="c1", delta={"message": {"role": "assistant"}}),
            cohere("tool-plan-delta", tool_plan=text),
            cohere("content-delta", content={"text": text}),
            cohere("tool-call-start", tool_calls=call | {"function": {"name": text, "arguments": ""}}),
            *(cohere("tool-call-delta", tool_calls={"function": {"arguments": piece}}) for piece in pieces),
            typed("message-end", delta={"finish_reason": "TOOL_CALL"}),
        ],
        "ollama": [json.dumps({"model": "m", "message": said, "done": True}).encode() + b"\n"],
        "dashscope": [
            sse({"output": {"choices": [{"message": {"content": text, "tool_calls": [call]}}]}}, "result"),
            sse({"output": {"choices": [{"finish_reason": "tool_calls"}]}}, "result"),
        ],
    }
    return {vendor: b"".join(events) for vendor, events in streams.items()}
