from tests.support.stores import anyio_backend, place, shared_place  # noqa: F401
