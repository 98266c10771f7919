"""For each kind of reasoning state, an answer that carries it beside a tool call."""

import json

from tests.doctor.streams import call_piece, frame
from tests.support.samples import DONE, anthropic_block, anthropic_message, chunk, sse, typed

# Every piece of state begins so, which makes it easy to find in a request. It is valid base64.
STATE = "State000"
THOUGHT = f"{STATE} Oslo, så jeg spør 🌍."
SIGNATURE, REDACTED = f"{STATE}Sign+/==", f"{STATE}Redacted"
ARGUMENTS = {"city": "Oslo"}
TEXT = json.dumps(ARGUMENTS)
FUNCTION = {"name": "get_weather", "arguments": TEXT}
CHAT_CALL = call_piece(TEXT, name="get_weather", call_id="call_1") + chunk(finish="tool_calls") + DONE


def _anthropic():
    return anthropic_message(
        anthropic_block(
            0,
            {"type": "thinking", "thinking": ""},
            {"type": "thinking_delta", "thinking": THOUGHT},
            {"type": "signature_delta", "signature": SIGNATURE},
        ),
        anthropic_block(1, {"type": "redacted_thinking", "data": REDACTED}),
        anthropic_block(
            2,
            {"type": "tool_use", "id": "toolu_1", "name": "get_weather"},
            {"type": "input_json_delta", "partial_json": TEXT},
        ),
        stop="tool_use",
    )


def _gemini():
    parts = [
        {"executableCode": {"language": "PYTHON", "code": f"print('{STATE}')"}},
        {"functionCall": {"name": "get_weather", "args": ARGUMENTS}, "thoughtSignature": SIGNATURE},
    ]
    return sse({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]})


def _bedrock():
    def block(index, *deltas):
        frames = [frame("contentBlockDelta", contentBlockIndex=index, delta=delta) for delta in deltas]
        return b"".join(frames) + frame("contentBlockStop", contentBlockIndex=index)

    start = {"toolUse": {"toolUseId": "tooluse_1", "name": "get_weather"}}
    return b"".join(
        [
            frame("messageStart", role="assistant"),
            block(0, {"reasoningContent": {"text": THOUGHT}}, {"reasoningContent": {"signature": SIGNATURE}}),
            block(1, {"reasoningContent": {"redactedContent": REDACTED}}),
            frame("contentBlockStart", contentBlockIndex=2, start=start),
            block(2, {"toolUse": {"input": TEXT}}),
            frame("messageStop", stopReason="tool_use"),
            frame("metadata", usage={"inputTokens": 3, "outputTokens": 5}),
        ]
    )


def _responses():
    summary = [{"type": "summary_text", "text": THOUGHT}]
    items = [
        {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SIGNATURE},
        {"type": "function_call", "id": f"fc_{STATE}", "call_id": "call_1", **FUNCTION},
    ]
    events = [
        typed(f"response.output_item.{step}", output_index=index, item=item)
        for index, item in enumerate(items)
        for step in ("added", "done")
    ]
    opening = typed("response.created", response={"id": "resp_1"})
    return b"".join([opening, *events, typed("response.completed", response={"status": "completed"})])


def _openrouter():
    detail = {
        "type": "reasoning.text",
        "text": THOUGHT,
        "signature": SIGNATURE,
        "format": "anthropic-claude-v1",
    }
    return chunk(reasoning_details=[detail]) + CHAT_CALL


def _signed_call():
    call = {"index": 0, "id": "call_1", "function": FUNCTION}
    signed = call | {"extra_content": {"google": {"thought_signature": SIGNATURE}}}
    return chunk(tool_calls=[signed]) + chunk(finish="tool_calls") + DONE


def _ollama():
    call = {"function": {"name": "get_weather", "arguments": ARGUMENTS}}
    return json.dumps({"message": {"thinking": THOUGHT, "tool_calls": [call]}, "done": True}).encode() + b"\n"


def _dashscope():
    message = {"reasoning_content": THOUGHT, "tool_calls": [{"id": "call_1", "function": FUNCTION}]}
    return sse({"output": {"choices": [{"message": message, "finish_reason": "tool_calls"}]}}, "result")


def _plain_thought():
    return chunk(reasoning_content=THOUGHT) + CHAT_CALL


# By vendor: a model that reasons, and its answer.
ANSWERS = {
    "anthropic": ("claude-sonnet-4-5", _anthropic()),
    "gemini": ("gemini-3-pro-preview", _gemini()),
    "vertex": ("gemini-3-pro-preview", _gemini()),
    "bedrock": ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", _bedrock()),
    "openai-responses": ("gpt-5", _responses()),
    "openrouter": ("anthropic/claude-sonnet-4.5", _openrouter()),
    "openai-compatible": ("gemini-3-pro-preview", _signed_call()),
    "ollama": ("qwen3", _ollama()),
    "dashscope": ("qwen-plus", _dashscope()),
    "deepseek": ("deepseek-reasoner", _plain_thought()),
    "moonshot": ("kimi-k2.5", _plain_thought()),
    "zhipu": ("glm-4.7", _plain_thought()),
}


def config(url):
    """An upstream for each vendor, under the vendor's name."""
    return "".join(
        f'upstreams.{name} = {{ vendor = "{name}", base_url = "{url}", api_key = "unused" }}\n'
        for name in ANSWERS
    )


def state_in(value):
    """The objects of a request that hold a piece of state, less the objects and lists inside them."""
    if isinstance(value, list):
        return [found for item in value for found in state_in(item)]
    if not isinstance(value, dict):
        return []
    own = {name: text for name, text in value.items() if isinstance(text, str) and text}
    return [own] * (STATE in str(own)) + state_in(list(value.values()))
