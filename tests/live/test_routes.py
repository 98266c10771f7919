"""The routes beside chat completions."""

import json
import subprocess

import anthropic
import pytest

from tests.live.servers import CACHE, HERE, MODEL
from tests.support.gateway import ENVIRONMENT
from tests.support.messages import WEATHER, result, turn


@pytest.mark.parametrize("encoding", [{}, {"encoding_format": "float"}], ids=["base64", "float"])
def test_embeddings_equal_the_direct_ones(gateway, servers, encoding):
    texts = ["A lighthouse.", "灯台"]
    direct = servers["llama"].http.post("/v1/embeddings", json={"model": MODEL, "input": texts}).json()

    answer = gateway.openai.embeddings.create(model=f"openai-compatible/{MODEL}", input=texts, **encoding)

    assert [item.index for item in answer.data] == [0, 1]
    assert [item.embedding for item in answer.data] == [item["embedding"] for item in direct["data"]]
    assert answer.data[0].embedding != answer.data[1].embedding
    assert answer.usage.prompt_tokens == direct["usage"]["prompt_tokens"]


def test_the_models_of_every_server_are_listed(gateway):
    assert {model.id for model in gateway.openai.models.list()} == {
        "agent",
        f"openai-compatible/{MODEL}",
        f"anthropic/{MODEL}",
        f"openai-responses/{MODEL}",
        f"ollama/{MODEL}:latest",
    }


def test_the_agents_sdk_completes_a_tool_loop_through_the_responses_route(gateway):
    command = [CACHE / "agents/bin/python", HERE / "weather_agent.py"]
    env = ENVIRONMENT | {"OPENAI_BASE_URL": f"{gateway.url}/v1", "OPENAI_API_KEY": "unused"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=300)

    assert done.returncode == 0, done.stderr
    outcome = json.loads(done.stdout)
    print(f"Agents SDK: {outcome['answer']!r}")
    assert outcome["cities"] == ["Paris"]
    assert "snow" in outcome["answer"]
    routes = [gateway.log_line(request_id)["route"] for request_id in outcome["request_ids"]]
    assert routes == ["/v1/responses"] * 2


def test_anthropics_sdk_completes_a_tool_loop_through_the_messages_route(gateway, protocol):
    http = anthropic.DefaultHttpxClient(trust_env=False)
    client = anthropic.Anthropic(base_url=gateway.url, api_key="unused", max_retries=0, http_client=http)
    messages = [{"role": "user", "content": "Weather in Paris?"}]

    def reply():
        tools, greedy = [WEATHER | {"description": "Now."}], {"temperature": 0}
        with client.messages.stream(
            model=f"{protocol}/{MODEL}", max_tokens=64, messages=messages, tools=tools, extra_body=greedy
        ) as stream:
            return stream.get_final_message()

    first = reply()
    call = first.content[-1]
    assert (first.stop_reason, call.name, call.input) == ("tool_use", "get_weather", {"city": "Paris"})

    messages += [turn("assistant", *first.content), turn("user", result(call.id, "snowy"))]
    second = reply()
    print(f"Anthropic SDK, {protocol}: {second.content[-1].text!r}")
    assert second.stop_reason == "end_turn"
    assert "snow" in second.content[-1].text
    assert second.usage.output_tokens > 0


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # The SDK calls the route a legacy one.
def test_code_is_completed_through_the_completions_route(gateway, servers):
    asked = {"prompt": "def add(a, b):\n    return", "max_tokens": 12, "temperature": 0, "stop": ["\n"]}
    direct = servers["llama"].http.post("/v1/completions", json={"model": MODEL, **asked}).json()
    model, create = f"openai-compatible/{MODEL}", gateway.openai.completions.create

    whole = create(model=model, **asked)
    streamed = gateway.openai.completions.with_raw_response.create(model=model, stream=True, **asked)
    chunks = list(streamed.parse())

    print(f"completion: {whole.choices[0].text!r}")
    assert whole.choices[0].text == direct["choices"][0]["text"] and "a + b" in whole.choices[0].text
    assert "".join(chunk.choices[0].text for chunk in chunks) == whole.choices[0].text
    assert chunks[-1].choices[0].finish_reason == "stop"
    assert gateway.log_line(streamed.headers["x-request-id"])["prompt_tokens"] == whole.usage.prompt_tokens
