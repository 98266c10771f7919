"""What the relay is asked to get, and the request and response that it works between."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Protocol

from msgspec import Struct

from adapters.errors import GatewayError
from app.apis.base import NO_URL, Url
from app.observability.record import Record
from app.relay.attempt import Attempt
from app.relay.sink import Sink
from app.settings.server import ServerSettings
from app.upstream.caller import Caller


class HeldBody(Protocol):
    """The room that a request's body takes in its worker."""

    def is_large(self) -> bool:
        """The work on a large body is done in a thread."""

    def add(self, size: int, limits: ServerSettings) -> None:
        """For what a request loads beside its body. Raises a 503 if there is no room."""

    def release(self) -> None:
        """Called once the prompt is no longer held."""


class NoBody:
    def is_large(self) -> bool:
        return False

    def add(self, size: int, limits: ServerSettings) -> None:
        pass

    def release(self) -> None:
        pass


class Exchange(Struct, frozen=True):
    """One HTTP request, less its body, and the way to its response."""

    caller: Caller
    headers: Mapping[str, str]
    sink: Sink
    record: Record
    url: Url = NO_URL
    body: HeldBody = NoBody()


class Job(ABC):
    """It knows what to send and how to read the reply. The scheduler says when and where to send it."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange

    @abstractmethod
    async def run(self, attempt: Attempt) -> None:
        """Makes one attempt, and raises if it fails. Two may run at once.

        All waiting is done inside `attempt.scope`. What is meant for the client stays in the attempt, unless
        the attempt has won.
        """

    async def finish(self, attempt: Attempt) -> None:
        """Sends what the successful attempt still holds."""
        await self.exchange.sink.respond(attempt.body)

    async def fail(self, error: GatewayError) -> None:
        await self.exchange.sink.refuse(error)
