"""A real llama.cpp that does not parse its model's calls, so that they come out as text."""

import json

import openai
import pytest

from tests.live.servers import MODEL, LlamaCpp
from tests.support.gateway import Gateway
from tests.support.samples import WEATHER, result

QUESTION = [{"role": "user", "content": "Weather in Oslo?"}]


@pytest.fixture(scope="module")
def ask():
    with LlamaCpp("--skip-chat-parsing") as server:
        server.start()
        config = ""
        for name, setting in (
            ("usual", ""),
            ("lift", 'leaked_calls = "lift"'),
            ("text", 'leaked_calls = "text"'),
        ):
            config += f'[upstreams.{name}]\nvendor = "llama.cpp"\nbase_url = "{server.url}/v1"\n'
            config += f"stream = {{ {setting} }}\n"
        with Gateway(config) as gateway:
            gateway.openai.timeout = 300

            def ask(upstream, messages):
                with gateway.openai.chat.completions.stream(
                    model=f"{upstream}/{MODEL}",
                    messages=messages,
                    tools=[WEATHER | {"function": WEATHER["function"] | {"strict": True}}],
                    temperature=0,
                    max_tokens=64,
                ) as stream:
                    return stream.get_final_completion().choices[0]

            yield ask


def test_the_server_itself_passes_the_call_off_as_a_finished_answer(ask):
    choice = ask("text", QUESTION)
    assert (choice.finish_reason, choice.message.tool_calls) == ("stop", None)
    assert choice.message.content.startswith("<tool_call>")


def test_by_default_the_client_gets_the_error(ask):
    with pytest.raises(openai.APIStatusError, match="Hermes") as failure:
        ask("usual", QUESTION)
    assert (failure.value.status_code, failure.value.code) == (502, "upstream_leaked_call")


def test_with_lift_the_sdk_completes_a_tool_loop(ask):
    first = ask("lift", QUESTION)
    [call] = first.message.tool_calls
    assert (first.finish_reason, call.function.name) == ("tool_calls", "get_weather")
    assert json.loads(call.function.arguments) == {"city": "Oslo"}

    second = ask("lift", [*QUESTION, first.message, result(call.id, "snowy")])
    assert second.finish_reason == "stop"
    assert "snow" in second.message.content
