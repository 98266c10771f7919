import socket

import pytest

from tests.simulation.world import World
from tests.support.gateway import Gateway

KEY = "sk-the-teams-own-key"
# Each upstream is the same scripted server, under other limits.
STREAMS = {
    "plain": "",
    "retrying": "retries = 1",
    "small": "max_event_bytes = 1000\nmax_response_bytes = 1_000_000",
}


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        config = "[stream]\nretries = 0\n[server]\nmax_request_bytes = 1_000_000\n"
        config += (
            f'[upstreams.down]\nvendor = "openai"\nbase_url = "http://127.0.0.1:{deaf.getsockname()[1]}"\n'
        )
        for name, stream in STREAMS.items():
            config += f'[upstreams.{name}]\nvendor = "openai"\nbase_url = "{shared_upstream.url}"\n'
            config += f'api_key = "{KEY}"\n[upstreams.{name}.stream]\n{stream}\n'
        with Gateway(config) as running:
            yield running


@pytest.fixture
def world(gateway):
    """For a module whose `gateway` is a simulated one."""
    with World(gateway) as world:
        yield world
