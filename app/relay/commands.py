"""What the scheduler tells the relay to do, and what it is told of an attempt that has ended."""

from collections.abc import Sequence

from msgspec import Struct

from adapters.deltas import Delta
from adapters.errors import GatewayError
from adapters.mending import Mend
from app.results import Purpose
from app.routing.route import Target


class Prefill(Struct, frozen=True):
    """The start of an answer whose upstream broke, for a model to write on from."""

    text: str
    reported_tokens: int = 0  # The output tokens that vendors have counted for it.
    unsent: Sequence[Delta] = ()  # All of it, if the client gets the answer only once it is whole.


class MendableRefusal(Struct, frozen=True):
    """A vendor refused a request, and `mend` may cure that.

    The two numbers are hashes of the request before and after the mend, by which the scheduler notices mends
    that undo each other.
    """

    mend: Mend
    refused: int
    mended: int


class Report(Struct, frozen=True, kw_only=True):
    """How an attempt ended. With no field set, it has a whole answer."""

    error: GatewayError | None = None
    is_committed: bool = False  # The client has some of its output, or the vendor has run a tool.
    is_empty: bool = False  # Its answer is whole, but has no output, and another try may give some.
    is_declined: bool = False  # Its target cannot take a prefill, so nothing was sent.
    refusal: MendableRefusal | None = None
    prefill: Prefill | None = None  # Its answer so far, if that could be continued.


# In each command, `number` is that of an attempt. They are counted from 1.


class Start(Struct, frozen=True):
    """Begin an attempt."""

    number: int
    target: Target
    purpose: Purpose
    mends: tuple[Mend, ...] = ()  # Those that this request's own refusals have called for.
    prefill: Prefill | None = None


class Win(Struct, frozen=True):
    """This attempt may write to the client. No other can while it runs."""

    number: int


class Cancel(Struct, frozen=True):
    """End this attempt with the error."""

    number: int
    error: GatewayError


class Finish(Struct, frozen=True):
    """End the response with what this attempt still holds. It is the last command."""

    number: int


class Fail(Struct, frozen=True):
    """End the response with the error. It is the last command."""

    error: GatewayError


Command = Start | Win | Cancel | Finish | Fail
