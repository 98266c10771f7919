import pytest

from app.store import open_store
from tests.support.stores import anyio_backend, place, shared_place  # noqa: F401


@pytest.fixture
async def store(place):  # noqa: F811
    opened = open_store(place.settings)
    yield opened
    await opened.close()
