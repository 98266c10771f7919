"""What the relay is asked to get: an answer, or a document such as a list of vectors."""

from abc import ABC, abstractmethod

from msgspec import Struct

from adapters.errors import GatewayError
from app.relay.attempt import Attempt
from app.relay.exchange import Exchange
from app.results import AttemptResult, Purpose
from app.routing.route import Target


class FollowUp(Struct, frozen=True):
    """An attempt that is made at once, and spends no retry."""

    target: Target
    purpose: Purpose


class Job(ABC):
    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.body = b""  # Set by the attempt that succeeds.

    @abstractmethod
    async def run(self, attempt: Attempt) -> AttemptResult:
        """Never raises: a failure is in the result."""

    @property
    def is_committed(self) -> bool:
        """Whether it is too late to begin again with another attempt."""
        return False

    def note_output(self, target: Target) -> None:  # noqa: B027
        """The attempt at this target has given its first output."""

    def after_failure(self, target: Target, error: GatewayError) -> FollowUp | GatewayError:
        """The attempt that could mend a failure, or else the error that stands."""
        return error

    async def finish(self) -> None:
        await self.exchange.sink.respond(self.body)

    async def fail(self, error: GatewayError) -> None:
        await self.exchange.sink.refuse(error)
