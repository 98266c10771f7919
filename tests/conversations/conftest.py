import pytest

from tests.conversations.talking import storing_gateway
from tests.support.stores import SHARED, a_store, anyio_backend, shared_place  # noqa: F401

TABLES = "[resume]\nkeep = 60\n[server]\nmax_request_bytes = 1000000"


@pytest.fixture(scope="module", params=SHARED)
def kept_in(request, tmp_path_factory):
    with a_store(request.param, folder := tmp_path_factory.mktemp("store")) as store:
        store.folder = folder
        yield store


@pytest.fixture(scope="module")
def gateway(shared_upstream, kept_in):
    with storing_gateway(shared_upstream, kept_in.toml, TABLES) as running:
        yield running


@pytest.fixture(scope="module")
def replica(shared_upstream, kept_in):
    """It has the same store as `gateway`, and does not resume."""
    with storing_gateway(shared_upstream, kept_in.toml) as running:
        yield running
