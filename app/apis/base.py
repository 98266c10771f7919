"""What the server and the relay need of a client API."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar, Literal
from urllib.parse import parse_qsl

from msgspec import Struct

from adapters.base import EmbeddingRequest
from adapters.deltas import Delta
from adapters.errors import GatewayError
from adapters.json_values import Json, encode, without_nulls
from adapters.request import Request
from app.apis.embeddings import EmbeddingWriter
from app.stages.base import Stage

# What a route is for. The first three are POSTs, and the others GETs. `model` has an `{id}` in its path.
RoutePurpose = Literal["answer", "count", "embed", "models", "model"]


class Writer(ABC):
    """Serves one request. It gets the normalizer's deltas of one attempt only."""

    content_type: str = "text/event-stream; charset=utf-8"  # Of its stream.
    keepalive: bytes = b": keepalive\n\n"  # What its clients skip between frames.

    def stages(self) -> list[Stage[Delta]]:
        """New ones for each attempt. Its deltas pass through these last, before they are written."""
        return []

    @abstractmethod
    def write(self, deltas: Iterable[Delta]) -> bytes:
        """The frames for these deltas. The first is a `Start`; a whole answer's last is an `End`."""

    @abstractmethod
    def heartbeat(self) -> bytes:
        """A frame that says nothing. It may be asked for before any delta."""

    @abstractmethod
    def fail(self, error: GatewayError) -> bytes:
        """The last frames of a stream that failed."""

    @abstractmethod
    def whole(self, deltas: Iterable[Delta]) -> bytes:
        """The body for a client without `stream`, from all the deltas at once."""

    async def before_end(self, deltas: Sequence[Delta]) -> Sequence[Delta]:
        """Does what must precede a whole answer's end. Returns those of its last deltas that are left."""
        return deltas


class Url(Struct, frozen=True):
    """What a request's address says."""

    path: str = ""
    params: Mapping[str, str] = {}  # The values of the `{name}`s in its route's path.
    query_string: bytes = b""

    @property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.query_string.decode("latin-1")))


NO_URL = Url()


class ListedModel(Struct):
    name: str
    owner: str
    context_window: int | None = None


class StoredStream(Struct):
    request_id: str
    model: str
    created: int
    last_data: bytes  # Of the last event that its client got, if there is one.


class Dialect:
    """Where a client puts its key, and how it expects errors and models. This one is OpenAI's."""

    # Each route is served under all of these, and logged under the first.
    prefixes: tuple[str, ...] = ("/v1", "")  # Clients that come from LiteLLM often leave /v1 out.
    # On a route that several APIs have, this header shows that the client is one of this API's.
    telltale_header = ""
    # Headers that are part of its requests. An adapter passes them on, if its vendor knows them.
    own_headers: tuple[str, ...] = ()
    request_id_headers: tuple[str, ...] = ("x-request-id",)  # Where its SDKs look for the id of a request.

    def keys(self, headers: Mapping[str, str], url: Url = NO_URL) -> list[str]:
        """The keys that a request shows. One valid key is enough."""
        scheme, _, key = headers.get("authorization", "").partition(" ")
        return [key.strip()] if scheme.lower() == "bearer" and key.strip() else []

    def error(self, error: GatewayError) -> tuple[int, bytes]:
        """The status and body of an error that comes before any of the response was sent."""
        return error.status, encode({"error": error.fields()})

    def model_entry(self, model: ListedModel) -> Json:
        entry = {"id": model.name, "object": "model", "created": 0, "owned_by": model.owner}
        return entry | without_nulls({"context_window": model.context_window})

    def model_page(self, models: list[ListedModel], url: Url) -> Json:
        return {"object": "list", "data": list(map(self.model_entry, models))}


OPENAI = Dialect()


class ClientApi(Dialect, ABC):
    """An API that asks a model for an answer."""

    routes: ClassVar[Mapping[str, RoutePurpose]]  # By their paths, without a prefix.
    is_resumable: ClassVar[bool] = True  # Only if its clients tolerate an `id:` line in each event.

    @abstractmethod
    def accept(
        self, body: Json, headers: Mapping[str, str], request_id: str, url: Url = NO_URL
    ) -> tuple[Request, Writer]:
        """For an `answer` route: the request, and the writer for its answer. Raises `RequestError`."""

    def accept_count(self, body: Json, headers: Mapping[str, str], url: Url) -> Request:
        """For a `count` route: the request whose tokens are to be counted."""
        raise NotImplementedError

    def count_fields(self, count: Json) -> Json:
        """The response to a token count.

        `count` has `input_tokens`, and any fields of a vendor of this API.
        """
        return count

    def accept_embedding(self, body: Json, url: Url) -> tuple[EmbeddingRequest, EmbeddingWriter]:
        """For an `embed` route."""
        raise NotImplementedError

    def asks_for_background(self, body: Json) -> bool:
        """Whether the answer is to be stored though the request has no `Idempotency-Key`."""
        return False

    def for_storing(self, secret: str, is_background: bool) -> "ClientApi":
        """This API, for one answer that is stored. Whoever has its `secret` can read it."""
        return self

    def error_frames(self, error: GatewayError, stream: StoredStream) -> bytes:
        """Ends a stored stream whose own writer is gone."""
        return b"data: %b\n\n" % self.error(error.for_last_frame())[1]
