"""Where a response goes: to a client's connection, to the store, or to one of the doctor's commands."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable

from adapters.errors import GatewayError
from app.apis.base import Dialect, Writer


class Sink(ABC):
    """A response is either one call of `respond`, or a stream: any number of `write`, and then `end`."""

    def __init__(self, dialect: Dialect) -> None:
        self.headers: dict[str, str] = {}  # They go out with the first bytes.
        self.status: int | None = None  # Set once they have.
        self.stream_type = Writer.content_type  # The content type, if the response is a stream.
        self.is_streaming = False  # Once it is, it is too late for an HTTP status.
        self.wants_early_frame = False  # Its client is waiting for a first frame, even an empty one.
        self._dialect = dialect

    @abstractmethod
    async def interruption(self) -> GatewayError | None:
        """Returns when the response is over or, sooner, with the reason why it is no longer wanted."""

    def watch(self, on_stop: Callable[[GatewayError], None]) -> Callable[[], object]:
        """Passes an `interruption` to `on_stop`. Returns the function that ends the watch."""

        async def listen() -> None:
            if error := await self.interruption():
                on_stop(error)

        return asyncio.create_task(listen()).cancel

    def commit(self) -> None:  # noqa: B027
        """Model output follows. A sink that stores the answer keeps it from here on."""

    @abstractmethod
    async def respond(
        self, body: bytes, status: int = 200, content_type: str = "application/json"
    ) -> None: ...

    async def refuse(self, error: GatewayError) -> None:
        """Responds with the error, in the shape that the client's API gives it."""
        self.headers |= error.headers
        status, body = self._dialect.error(error)
        await self.respond(body, status)

    @abstractmethod
    def write(self, frames: bytes) -> bool:
        """It always takes the frames. If it returns False the client is behind: await `drain` next."""

    @property
    @abstractmethod
    def is_behind(self) -> bool:
        """Whether `drain` has anything to wait for."""

    @abstractmethod
    async def drain(self) -> None:
        """Sends the head too. It loses nothing if it is cancelled, and several tasks may await it at once."""

    @abstractmethod
    async def end(self, frames: bytes) -> None:
        """The last frames leave with the response's end, so a client that hangs up on them has not left."""
