import pytest

from tests.resume.asking import resuming_gateway
from tests.support.stores import KINDS, SHARED, a_store, anyio_backend, place, shared_place  # noqa: F401


@pytest.fixture(scope="module", params=KINDS)
def gateway(request, shared_upstream, tmp_path_factory):
    with (
        a_store(request.param, tmp_path_factory.mktemp("store")) as store,
        resuming_gateway(shared_upstream, store.toml) as running,
    ):
        yield running


@pytest.fixture(scope="module", params=SHARED)
def replicas(request, shared_upstream, tmp_path_factory):
    with (
        a_store(request.param, tmp_path_factory.mktemp("store")) as store,
        resuming_gateway(shared_upstream, store.toml) as one,
        resuming_gateway(shared_upstream, store.toml) as other,
    ):
        yield one, other
