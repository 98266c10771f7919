"""The routes beside chat completions."""

import json
import subprocess

import pytest

from tests.live.servers import CACHE, HERE, MODEL
from tests.support.gateway import ENVIRONMENT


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
