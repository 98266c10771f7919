from tests.accounting.replies import fixed_prices  # noqa: F401
from tests.support.stores import anyio_backend, place, shared_place  # noqa: F401
