"""Prints what goes upstream for odd requests. Either build can run it."""

from copy import deepcopy

from adapters.errors import GatewayError
from adapters.registry import create_adapter
from app.apis import APIS
from tests.compiled.odd_streams import variants

MODELS = {
    "openai": "gpt-5.6",
    "openai-compatible": "m",
    "anthropic": "claude-sonnet-4-5",
    "gemini": "gemini-2.5-pro",
    "bedrock": "amazon.nova-2-lite",
    "cohere": "m",
    "ollama": "m",
    "dashscope": "m",
}
SAID = [{"role": "user", "content": "Hi"}]
HINTS = {"model": "m", "temperature": 1, "top_k": 5, "seed": 1, "n": 1, "stop": ["x"], "user": "u"}
THINKING = {"thinking": {"type": "enabled", "budget_tokens": 2000}, "reasoning_effort": "low"}
LIMITS = {"max_tokens": 4000, "max_completion_tokens": 4000}
SHARED = HINTS | THINKING | LIMITS | {"vendor_params": {"tools": [{"type": "own"}]}}
REQUESTS = {
    "/v1/chat/completions": {"messages": SAID, "tools": [{"type": "function", "function": {"name": "f"}}]},
    "/v1/responses": {"input": SAID, "max_output_tokens": 4000, "reasoning": {"effort": "low"}},
    "/v1/messages": {"messages": SAID, "stop_sequences": ["x"], "output_config": {"effort": "low"}},
}


def outcome(path, body, adapter, model):
    try:
        request, _ = APIS[path].accept(deepcopy(body), {}, "id")
        return adapter.for_request(request, model).chat_request(request, model)
    except GatewayError as error:
        return error.message


def results():
    for vendor, model in MODELS.items():
        adapter = create_adapter(vendor, "http://upstream.invalid")
        for path, fields in REQUESTS.items():
            for body in variants(SHARED | fields):
                if isinstance(body, dict):
                    yield f"{vendor} {body} on {path} -> {outcome(path, body, adapter, model)!r}"


if __name__ == "__main__":
    print(*results(), sep="\n")
