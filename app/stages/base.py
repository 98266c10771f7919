"""What a stream stage is, and what it may know."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import Protocol, TypeVar

from msgspec import Struct

from adapters.base import Adapter
from adapters.deltas import Delta
from adapters.request import Api, Request
from app.secrets import Secrets
from app.settings.stream import StreamSettings
from app.tools.offered import NO_TOOLS, OfferedTools
from app.upstream.caller import Caller

Deltas = TypeVar("Deltas")


class Stage(Protocol[Deltas]):
    """It serves one reply, and does no I/O. It may raise an `UpstreamError` after what it has yielded."""

    def apply(self, deltas: Iterable[Deltas]) -> Iterable[Deltas]:
        """Takes the deltas of one event."""

    def flush(self) -> Iterable[Deltas]:
        """Gives up what it still holds back. Called only if the reply fails: a whole one ends with `End`."""


class Context(Struct, frozen=True, kw_only=True, dict=True):
    """One attempt, as its stages see it.

    A stage takes what it needs when it is built, which for a large request happens in a thread. It must not
    keep the request, since a long stream should not hold a long prompt.
    """

    adapter: Adapter
    settings: StreamSettings
    api: Api = "chat"  # The client's.
    choices: int = 1
    model: str = ""
    request: Request | None = None  # As the model saw it. None for a capture, which does not hold it.
    clients_names: Mapping[str, str] = {}  # From the name that the model was given to the client's.
    clients_parameters: Mapping[str, str] = {}  # The same for their parameters.
    stops: Sequence[str] = ()  # The stop sequences that the vendor was not given.
    caller: Caller | None = None
    secrets: Secrets | None = None  # The credentials that went upstream.
    seed: str = ""  # Goes into the ids that the gateway makes for calls, so that each answer's differ.
    text_so_far: str = ""  # Of a continuation: what the earlier attempts wrote.
    last_stages: Sequence[Stage[Delta]] = ()  # Ordered stages that the relay and the client's API add.

    @cached_property
    def tools(self) -> OfferedTools:
        return OfferedTools(self.request.tools, self.request.tool_choice) if self.request else NO_TOOLS
