"""Shortcuts to a client's connection that our server offers beside ASGI.

With them, a request can write without awaiting, and can learn that its client has left without a task.
"""

from collections.abc import Callable

from adapters.errors import GatewayError
from app.errors import client_left

LINE = "ssegate.line"  # Its key in the ASGI scope.


class Line:
    """The shortcuts for one request. The defaults do nothing, and are used under any other ASGI server."""

    __slots__ = ("_is_lost", "_on_lost", "has_whole_request", "keep_reading", "reset", "send_now")

    def __init__(
        self,
        send_now: Callable[[bytes], bool] = lambda _: False,
        reset: Callable[[], None] | None = None,
        keep_reading: Callable[[], None] = lambda: None,
        has_whole_request: bool = False,
    ) -> None:
        self.send_now = send_now  # Sends a piece of an open stream if that needs no wait, and says if it did.
        self.reset = reset  # Ends the connection so that the client sees an error.
        self.keep_reading = keep_reading  # Only a socket that is being read shows that its client has left.
        self.has_whole_request = has_whole_request  # All of its body has arrived.
        self._is_lost = False
        self._on_lost: Callable[[GatewayError], None] | None = None

    def watch(self, on_lost: Callable[[GatewayError], None]) -> None:
        """`on_lost` is called if the connection ends before the response does, and at once if it has."""
        if self._is_lost:
            on_lost(client_left())
        else:
            self._on_lost = on_lost
            self.keep_reading()

    def stop_watching(self) -> None:
        self._on_lost = None

    def note_lost(self) -> None:
        """The server calls this when the connection ends before the response does."""
        self._is_lost = True
        if self._on_lost:
            self._on_lost(client_left())
