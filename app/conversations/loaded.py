"""What a request reads from the store is held to the limits of a body that its client sent."""

from app.conversations import errors
from app.relay.job import HeldBody
from app.settings.server import ServerSettings


class Loaded:
    def __init__(self, body: HeldBody, limits: ServerSettings) -> None:
        self._body = body
        self._limits = limits
        self._bytes = self._values = 0

    def add_bytes(self, count: int) -> None:
        """Raises a 413, or a 503 if the worker has no room."""
        self._bytes += count
        if self._bytes > self._limits.max_request_bytes:
            raise errors.history_too_large(self._limits.max_request_bytes, "bytes")
        self._body.add(count, self._limits)

    def add_values(self, count: int) -> None:
        """Raises a 413."""
        self._values += count
        if self._values > self._limits.max_request_values:
            raise errors.history_too_large(self._limits.max_request_values, "values")
