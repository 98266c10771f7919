import pytest

from tests.live.servers import MODEL, LlamaCpp, Ollama
from tests.support.gateway import Gateway

# The name of an upstream is the protocol that it is read with.
SERVER_OF = {
    "openai-compatible": "llama",
    "anthropic": "llama",
    "openai-responses": "llama",
    "ollama": "ollama",
}


@pytest.fixture(scope="session")
def servers():
    with LlamaCpp() as llama, Ollama() as ollama:
        yield {"llama": llama, "ollama": ollama}


@pytest.fixture(scope="session")
def shared_gateway(servers):
    config = f'[aliases]\nagent = "openai-compatible/{MODEL}"\n'
    for protocol, name in SERVER_OF.items():
        base_url = servers[name].url + ("/v1" if protocol.startswith("openai") else "")
        config += (
            f'[upstreams.{protocol}]\nvendor = "{protocol}"\nbase_url = "{base_url}"\napi_key = "unused"\n'
        )
    with Gateway(config) as gateway:
        gateway.openai.timeout = 300  # A busy machine is slow to load a model.
        yield gateway


@pytest.fixture
def gateway(shared_gateway, servers):
    """With both model servers running, though an earlier test may have killed one."""
    for server in servers.values():
        server.start()
    return shared_gateway


@pytest.fixture(params=SERVER_OF)
def protocol(request):
    return request.param


@pytest.fixture
def server(servers, protocol):
    return servers[SERVER_OF[protocol]]
