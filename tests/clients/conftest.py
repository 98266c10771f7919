"""One gateway in front of a scripted upstream, and clients that can reach nothing else."""

import os
import tempfile
from contextlib import closing

import pytest

from tests.support.gateway import ENVIRONMENT, Gateway
from tests.support.upstream import Handler, Script, Upstream

pytest.register_assert_rewrite("tests.clients.clients", "tests.clients.vendors")

from tests.clients.clients import INSTALLED, ClaudeCode, Codex, Job, node_driver, python_driver  # noqa: E402
from tests.clients.protocols import PROTOCOLS  # noqa: E402
from tests.clients.vendors import VENDORS  # noqa: E402

KEY = "a-client-key-for-the-tests"
# Each name ends in the route that the client takes.
CLIENTS = {
    "openai-python-chat": "python",
    "openai-python-responses": "python",
    "langchain-chat": "python",
    "langchain-responses": "python",
    "agents-sdk-responses": "python",
    "pydantic-ai-chat": "python",
    "pydantic-ai-responses": "python",
    "openai-node-chat": "node",
    "openai-node-responses": "node",
    "ai-sdk-chat": "node",
    "ai-sdk-compatible-chat": "node",
    "ai-sdk-responses": "node",
    "codex-responses": "codex",
    "anthropic-python-messages": "python",
    "anthropic-node-messages": "node",
}
DRIVERS = CLIENTS | {"claude-code-messages": "claude_code"}
NO_TELEMETRY = {
    "OPENAI_AGENTS_DISABLE_TRACING": "true",
    "LANGSMITH_TRACING": "false",
    "OTEL_SDK_DISABLED": "true",
    "PYDANTIC_AI_NO_BANNER": "1",
    "DO_NOT_TRACK": "1",
    "METADATA_SERVER_DETECTION": "none",
}


class ProxyHandler(Handler):
    do_CONNECT = Handler.do_POST  # noqa: N815


@pytest.fixture(scope="session")
def outside():
    """The clients' proxy for every host but loopback. It refuses each request, and keeps it."""
    with Upstream() as proxy:
        proxy.RequestHandlerClass = ProxyHandler
        proxy.respond = lambda _: Script([], 403)
        yield proxy


@pytest.fixture(scope="session")
def environment(outside):
    proxies = {"http_proxy": outside.url, "https_proxy": outside.url, "no_proxy": "127.0.0.1"}
    proxies |= {name.upper(): value for name, value in proxies.items()} | {"NODE_USE_ENV_PROXY": "1"}
    path = f"{INSTALLED / 'node/bin'}{os.pathsep}{ENVIRONMENT['PATH']}"
    # Codex cannot set up its sandbox from a home in the system's temporary folder.
    with tempfile.TemporaryDirectory(dir=INSTALLED, prefix="home-") as home:
        yield ENVIRONMENT | NO_TELEMETRY | proxies | {"HOME": home, "PATH": path}


@pytest.fixture(scope="session")
def python(environment):
    with closing(python_driver(environment)) as driver:
        yield driver


@pytest.fixture(scope="session")
def node(environment):
    with closing(node_driver(environment)) as driver:
        yield driver


@pytest.fixture(scope="session")
def codex(environment):
    return Codex(environment)


@pytest.fixture(scope="session")
def claude_code(environment):
    return ClaudeCode(environment)


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    """In a silence, NAME sends comments and heartbeats, NAME-comments only those, and NAME-mute nothing."""
    config = f'server.client_keys = ["{KEY}"]\n'
    config += f'aliases."gemini-*" = "anthropic/{VENDORS[0].model}"\n'
    config += "".join(f'aliases.gpt-5-{each.name} = "{each.name}/{each.model}"\n' for each in VENDORS)
    config += f'upstreams.openai = {{ vendor = "openai-responses", base_url = "{shared_upstream.url}" }}\n'
    for name in {protocol.name for protocol in PROTOCOLS}:
        for suffix, keepalive, heartbeat in [("", 0.2, 0.4), ("-comments", 0.2, 0), ("-mute", 0, 0)]:
            config += f"""
                [upstreams.{name}{suffix}]
                vendor = "{name}"
                base_url = "{shared_upstream.url}"
                api_key = "a-vendor-key"
                stream = {{ keepalive_interval = {keepalive}, heartbeat_interval = {heartbeat} }}
            """
            config += 'project = "p"\n' if name == "vertex" else ""
    with Gateway(config) as running:
        yield running


@pytest.fixture(params=CLIENTS)
def client(request):
    return request.param


@pytest.fixture(params=VENDORS, ids=lambda vendor: vendor.name)
def vendor(request):
    return request.param()


@pytest.fixture
def run(request, client, vendor, gateway, outside):
    driver = request.getfixturevalue(DRIVERS[client])

    def run(model=f"{vendor.name}/{vendor.model}", on_piece=lambda: None, **fields):
        return driver.run(Job(client, f"{gateway.url}/v1", KEY, model, **fields), on_piece)

    yield run
    strays, outside.requests = outside.requests, []
    assert not [stray.path for stray in strays], "The client reached for another host."
