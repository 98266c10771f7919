import os
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

from tests.support.gateway import ENVIRONMENT
from tests.support.upstream import Upstream

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.register_profile("long", settings.get_profile("seeded"), derandomize=False, max_examples=5000)
settings.load_profile("seeded")


@pytest.fixture
def clean_environment():
    with mock.patch.dict(os.environ, ENVIRONMENT, clear=True):
        yield os.environ


@pytest.fixture(scope="module")
def shared_upstream():
    """For a gateway that a module's tests share."""
    with Upstream() as server:
        yield server


@pytest.fixture
def upstream(shared_upstream):
    shared_upstream.reset()
    return shared_upstream
