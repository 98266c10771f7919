"""Bounds the bytes of request bodies that one worker holds at a time."""

from app.errors import overloaded
from app.offload import LARGE_BODY_BYTES
from app.settings.server import ServerSettings


class BodyBudget:
    """One for each worker. It outlives a reload, so the limit is passed in with each call."""

    def __init__(self) -> None:
        self.held = 0

    def hold(self) -> "Hold":
        return Hold(self)


class Hold:
    """One request's share. Bytes count as they arrive, so a client cannot take room by announcing a size."""

    __slots__ = ("_budget", "_size")

    def __init__(self, budget: BodyBudget) -> None:
        self._budget = budget
        self._size = 0

    def check_room(self, size: float, limits: ServerSettings) -> None:
        """Raises a 503. The largest request that is allowed always fits when it is alone."""
        if self._budget.held + size > max(limits.max_held_bytes, limits.max_request_bytes):
            message = "The open requests leave no room for this one's body (`server.max_held_bytes`)."
            raise overloaded(message)

    def add(self, size: int, limits: ServerSettings) -> None:
        self.check_room(size, limits)
        self._size += size
        self._budget.held += size

    def is_large(self) -> bool:
        return self._size > LARGE_BODY_BYTES

    def release(self) -> None:
        """It may be called more than once."""
        self._budget.held -= self._size
        self._size = 0
