"""What the relay needs of a client API."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Protocol

from adapters.deltas import Delta
from adapters.errors import GatewayError
from adapters.json_values import Json, encode
from adapters.request import Request


class Writer(Protocol):
    """Serves one request. It gets the normalizer's deltas of one attempt only."""

    def write(self, deltas: Iterable[Delta]) -> bytes:
        """The frames for these deltas. The first is a `Start`; a whole answer's last is an `End`."""

    def heartbeat(self) -> bytes:
        """A frame that says nothing. It may be asked for before any delta."""

    def fail(self, error: GatewayError) -> bytes:
        """The last frames of a stream that failed."""

    def whole(self, deltas: Iterable[Delta]) -> bytes:
        """The body for a client without `stream`, from all the deltas at once."""


class Dialect:
    """Where a client puts its key, and how it expects an error. This one is OpenAI's."""

    # Headers that are part of its requests. An adapter passes them on, if its vendor knows them.
    own_headers: tuple[str, ...] = ()

    def keys(self, headers: Mapping[str, str]) -> list[str]:
        """The keys that a request shows. One valid key is enough."""
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return [key.strip()] if scheme.lower() == "bearer" and key.strip() else []

    def error(self, error: GatewayError) -> tuple[int, bytes]:
        """The status and body of an error that comes before any of the response was sent."""
        return error.status, encode({"error": error.fields()})


OPENAI = Dialect()


class ClientApi(Dialect, ABC):
    """An API that asks a model for an answer."""

    @abstractmethod
    def accept(self, body: Json, headers: Mapping[str, str], request_id: str) -> tuple[Request, Writer]:
        """The request, and the writer for its answer. Raises `RequestError`."""
