import pytest

from tests.server.wire import HELLO, upstream_table
from tests.support.admin import with_admin

TABLES = """
[stream]
retries = 0
[clients.team]
[clients.bound]
models = ["a/*"]
[clients.settled]
keys = ["key-in-the-settings"]
[prices."a/*"]
input = 1
output = 1
[aliases]
both = ["a/m", "b/m"]
"""


@pytest.fixture(scope="module")
def shared_gateway(shared_upstream):
    upstreams = upstream_table("a", shared_upstream.url) + upstream_table("b", shared_upstream.url)
    upstreams += upstream_table("own", shared_upstream.url, more="use_client_key = true")
    with with_admin(TABLES + upstreams, server='cors_origins = ["http://wiki.example"]') as running:
        yield running


@pytest.fixture
def gateway(shared_gateway, upstream):
    upstream.play(HELLO)
    shared_gateway.http.cookies.clear()
    return shared_gateway
