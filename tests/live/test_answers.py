"""Whole answers of a real model, over each protocol that a local server speaks."""

import json

import openai
import pytest

from tests.live.servers import MODEL
from tests.support.samples import WEATHER, result

TOKENS = 24


def user(text):
    return [{"role": "user", "content": text}]


def direct_answer(server, protocol, messages):
    """The server's own unstreamed text, from the endpoint that the gateway streams from."""

    def post(path, **body):
        return (
            server.http.post(path, json={"model": MODEL, "stream": False, **body}).raise_for_status().json()
        )

    match protocol:
        case "openai-compatible":
            answer = post("/v1/chat/completions", messages=messages, temperature=0, max_tokens=TOKENS)
            return answer["choices"][0]["message"]["content"]
        case "anthropic":
            answer = post("/v1/messages", messages=messages, temperature=0, max_tokens=TOKENS)
            return answer["content"][0]["text"]
        case "openai-responses":
            answer = post("/v1/responses", input=messages, temperature=0, max_output_tokens=TOKENS)
            return answer["output"][0]["content"][0]["text"]
        case "ollama":
            answer = post("/api/chat", messages=messages, options={"temperature": 0, "num_predict": TOKENS})
            return answer["message"]["content"]


def ask(gateway, protocol, messages, max_tokens=TOKENS, **more):
    return gateway.openai.chat.completions.create(
        model=f"{protocol}/{MODEL}", messages=messages, temperature=0, max_tokens=max_tokens, **more
    )


def accumulate(stream):
    """As the SDK's own helper puts chunks together."""
    state = openai.lib.streaming.chat.ChatCompletionStreamState()
    for chunk in stream:
        state.handle_chunk(chunk)
    return state.current_completion_snapshot


def test_the_text_equals_the_direct_answer(gateway, server, protocol):
    messages = user("What is the capital of France?")
    stream = ask(gateway, protocol, messages, stream=True, stream_options={"include_usage": True})
    answer = accumulate(stream)

    print(f"{protocol}: {answer.choices[0].message.content!r}")
    assert "Paris" in answer.choices[0].message.content
    assert answer.choices[0].message.content == direct_answer(server, protocol, messages)
    assert answer.usage.prompt_tokens > 0
    assert 0 < answer.usage.completion_tokens <= TOKENS
    assert not gateway.log_line(stream.response.headers["x-request-id"]).get("repairs")


def test_an_unstreamed_answer_at_its_token_limit_finishes_as_the_server_says(gateway, server, protocol):
    messages = user("Tell a long story about a lighthouse.")
    answer = ask(gateway, protocol, messages)
    [choice] = answer.choices

    assert choice.message.content == direct_answer(server, protocol, messages)
    assert answer.usage.completion_tokens == TOKENS
    # llama.cpp's Responses endpoint calls such an answer `completed`, where OpenAI's says `incomplete`.
    assert choice.finish_reason == ("stop" if protocol == "openai-responses" else "length")


def test_a_tool_loop_completes(gateway, protocol):
    messages = user("Weather in Paris?")
    [first] = accumulate(ask(gateway, protocol, messages, 64, tools=[WEATHER], stream=True)).choices

    assert first.finish_reason == "tool_calls"
    [call] = first.message.tool_calls
    assert (call.function.name, json.loads(call.function.arguments)) == ("get_weather", {"city": "Paris"})

    messages += [first.message, result(call.id, "snowy")]
    [second] = accumulate(ask(gateway, protocol, messages, 64, tools=[WEATHER], stream=True)).choices

    print(f"{protocol}: {second.message.content!r}")
    assert second.finish_reason == "stop"
    assert "snow" in second.message.content


def test_a_server_that_dies_mid_answer_makes_the_sdk_raise(gateway, server, protocol):
    messages = user("Tell a very long story about a lighthouse.")
    choices = []
    with pytest.raises(openai.APIError) as failure:
        for chunk in ask(gateway, protocol, messages, 1000, stream=True):
            choices += chunk.choices
            if choices[-1].delta.content:
                server.kill()

    assert failure.value.code == "upstream_truncated"
    assert any(choice.delta.content for choice in choices)
    assert not any(choice.finish_reason for choice in choices)
