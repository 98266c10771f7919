"""Whether a store is answering, and what requests get while it is not."""

from collections.abc import Awaitable, Callable
from time import monotonic

from adapters.errors import GatewayError
from app.observability.log import log
from app.store.base import StoreError

SECOND_CHANCE = 0.1  # A store that is known to be down gets this long to show that it is back.


class Outage:
    """Logs an outage once, however many calls fail."""

    def __init__(self, used_for: str, on_change: Callable[[bool], None] = lambda is_on: None) -> None:
        self._used_for = used_for
        self._on_change = on_change
        self.is_on = False
        self._since = 0.0

    @property
    def seconds(self) -> float:
        return monotonic() - self._since if self.is_on else 0

    @property
    def timeout(self) -> float | None:
        """For a call that a request waits for. While the store is up, its own timeout is enough."""
        return SECOND_CHANCE if self.is_on else None

    async def watch(self, call: Awaitable[None]) -> None:
        """For a call that is made again and again. Its failure is noted, and not raised."""
        try:
            await call
        except StoreError as error:
            self.note_failure(error)
        else:
            self.note_success()

    def note_failure(self, error: StoreError) -> None:
        if not self.is_on:
            self.is_on, self._since = True, monotonic()
            self._on_change(True)
            log.error("store_unavailable", used_for=self._used_for, reason=str(error))

    def note_success(self) -> None:
        if self.is_on:
            log.info("store_available", used_for=self._used_for, after=round(self.seconds, 1))
            self.is_on = False
            self._on_change(False)


def store_unavailable() -> GatewayError:
    message = "The gateway cannot reach its store. Try again shortly."
    return GatewayError(503, "store_unavailable", message, headers={"retry-after": "1"})
