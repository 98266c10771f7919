"""What an adapter is: one wire protocol, in both directions. Only `credentials` may do I/O."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from typing import ClassVar, Literal, Self
from urllib.parse import quote

from msgspec import Struct

from adapters.billing import Bill
from adapters.catalog.model_rules import ModelRules
from adapters.catalog.models import overridden, rules_for
from adapters.catalog.options import Options
from adapters.catalog.presets import PRESETS
from adapters.deltas import RawDelta, token_count
from adapters.errors import RequestError, malformed, unsupported
from adapters.fitting import Fitted, fit
from adapters.json_values import Json
from adapters.layout import NO_HINTS, Layout
from adapters.request import Api, Request
from adapters.translation.defaults import with_defaults_in_original
from adapters.translation.prefill import Echo, Form, continued, may_continue

Framing = Literal["sse", "ndjson", "aws-event-stream"]

DEFAULT_MAX_STATE_BYTES = 256 * 1024
# What vendors' lists call a model's window. A server's own setting comes before what the model could do.
WINDOW_FIELDS = (
    *("max_model_len", "n_ctx", "context_window", "context_length", "max_context_length"),
    *("max_input_tokens", "inputTokenLimit"),
)
OPEN_MODEL_PROTOCOLS = ("openai-compatible", "ollama", "dashscope")


@dataclass(frozen=True)
class Endpoint:
    """A configured upstream, as its adapter sees it."""

    vendor: str
    base_url: str  # Without a trailing slash or a query.
    options: Options = field(default_factory=Options)
    query: str = ""  # From the configured address, such as Azure's `api-version=...`.
    issuer: str = ""  # Reasoning state goes back only to the issuer that it came from.
    max_state_bytes: int = DEFAULT_MAX_STATE_BYTES
    former_issuer: str = ""  # Histories that users have stored may hold its state under this name.

    def url(self, path: str, query: str = "") -> str:
        queries = "&".join(filter(None, (query, self.query)))
        return f"{self.base_url}{path}?{queries}" if queries else self.base_url + path

    @cached_property
    def is_open_model(self) -> bool:
        """Whether it may serve open models, whose calls its server has to parse out of their text."""
        return PRESETS[self.vendor].protocol in OPEN_MODEL_PROTOCOLS

    @cached_property
    def rules(self) -> Callable[[str], ModelRules]:
        """Gives a model's rules, by its name."""
        return lru_cache(maxsize=256)(partial(rules_for, overrides=self.options.models))

    def context_tokens(self, model: str) -> int | None:
        """The model's window, if the settings give one.

        It is quicker than `rules`, for a long list of models.
        """
        giving = {glob: rules for glob, rules in self.options.models.items() if rules.context_tokens}
        return overridden(ModelRules(), model, giving).context_tokens if giving else None


def path_segment(model: str) -> str:
    """A model's name as one segment of a path, so that a request cannot choose the address."""
    if not model.strip("."):
        raise RequestError("A model's name cannot be dots alone.", "model")
    return quote(model, safe="")


class UpstreamRequest(Struct):
    url: str
    body: bytes = b""
    headers: dict[str, str] = {}
    dropped: Sequence[str] = ()  # The client's fields that the body leaves out.
    method: str = "POST"
    adjusted: Sequence[str] = ()  # The client's fields that the body holds with another name or value.
    prefill: str = ""  # Of a continuation: all the text that the model is to write on from.
    echo: Echo = "never"  # Whether its reply repeats that text first.
    # What a mend needs: the body before it was encoded, the places of its hints, and the URL path of the
    # vendor's other protocol, if the request could go there.
    fields: Json = {}
    layout: Layout = NO_HINTS
    other_path: str = ""
    fitted: Fitted | None = None  # Of a request for an answer.


class ModelPage(Struct):
    names: list[str]
    next_cursor: str | None = None
    windows: dict[str, int] = {}  # The tokens of context, of the models for which the list gives them.

    @classmethod
    def of(cls, entries: Mapping[str, Json], next_cursor: str | None = None) -> Self:
        """`entries` has what the vendor says of each model, by the model's name."""
        windows = {name: window for name, entry in entries.items() if (window := _window(entry))}
        return cls(list(entries), next_cursor, windows)


def _window(entry: Json) -> int | None:
    stated = meta | entry if isinstance(meta := entry.get("meta"), dict) else entry  # As llama.cpp has it.
    return next(filter(None, (token_count(stated.get(name)) for name in WINDOW_FIELDS)), None)


class EmbeddingRequest(Struct):
    model: str
    inputs: list[str] | list[list[int]]
    dimensions: int | None = None
    params: Json = {}
    vendor_params: Json = {}
    # Of a request in Gemini's form, each input as it came. Its `params` mean nothing to another vendor.
    original: list[Json] = []
    has_media: bool = False  # `inputs` holds only the text.


class Embeddings(Struct):
    vectors: list[list[float]]
    prompt_tokens: int | None = None
    model: str | None = None  # The one that answered, if the reply says.
    dollars: float | None = None  # The vendor's own figure.


class StreamReader(ABC):
    """Turns the events of one reply into deltas. It may raise an `UpstreamError`."""

    # False for a protocol whose only end is the end of the body.
    has_terminator: ClassVar[bool] = True
    # How the names of the protocol's own events begin. Those must hold JSON; others need not.
    event_names: ClassVar[tuple[str, ...]] = ("message",)

    @abstractmethod
    def read(self, payload: Json, name: str) -> Iterable[RawDelta]:
        """Read an event that holds a JSON object. The reader may take the object apart."""

    def read_text(self, text: bytes, name: str) -> Iterable[RawDelta]:
        """Read an event that holds anything else."""
        if text == b"[DONE]" or not (text.startswith(b"{") or name.startswith(self.event_names)):
            return ()
        raise malformed("an event holds broken JSON" if text.startswith(b"{") else "an event is not JSON")

    def for_client(self, api: Api) -> "StreamReader":
        """The reader for a client of this API. If that is the protocol's own, it translates nothing."""
        return self

    def flush(self) -> Iterable[RawDelta]:
        """What the reader still holds back, when the reply ends without its terminator."""
        return ()

    def bill(self) -> Bill | None:
        """For all that was read, however the reply ended. None if its `Usage` says it all."""
        return None


class Adapter(ABC):
    """One instance serves one upstream, for all its requests."""

    framing: ClassVar[Framing] = "sse"
    api: ClassVar[Api] = ""  # The client API that is this very protocol, if there is one.
    layout: ClassVar[Layout] = NO_HINTS
    has_stop: ClassVar[bool] = True  # Whether the protocol has stop sequences.
    has_betas_in_body: ClassVar[bool] = False  # Its vendor ignores Claude's header for them.
    # What people paste after the address that the vendor's SDK means, as a regular expression.
    pasted_suffix: ClassVar[str] = ""
    auth_header: ClassVar[str] = "authorization"
    may_fence_json: ClassVar[bool] = False  # Some of its models can only be asked for JSON in words.

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @classmethod
    def address(cls, given: str | None, options: Options) -> str:
        """The base URL, from the one in the settings or the preset. Raises ValueError if there is none."""
        if not given:
            raise ValueError("this vendor has no usual address, so it needs `base_url`.")
        return given

    def verify(self, has_key: bool) -> None:  # noqa: B027
        """Called at start-up. Raises ValueError if the upstream cannot work, as for want of an extra."""

    def premium(self, model: str) -> float:
        """What this upstream's region adds to the listed price of a model's tokens, as a factor."""
        return 1

    def for_request(self, request: Request, model: str) -> "Adapter":
        """The adapter that sends this request and reads its reply, at a vendor with several protocols.

        The credentials stay this adapter's.
        """
        return self

    def other_protocol(self, request: Request) -> "Adapter | None":
        """The adapter to turn to if the vendor says that this request belongs in its other protocol."""
        return None

    @property
    def reads_as(self) -> str:
        """The `vendor` under which a capture of its replies can be read."""
        return self.endpoint.vendor

    def is_native(self, request: Request) -> bool:
        return request.api == self.api

    def chat_request(self, request: Request, model: str) -> UpstreamRequest:
        """A streaming request if the model can stream it. Raises `RequestError` for what it cannot do."""
        try:
            if request.defaulted and request.original and self.is_native(request):
                request = with_defaults_in_original(request, partial(self.translate, model=model))
            fitted = self.fit(request, model)
            outgoing = (self.pass_on if self.is_native(request) else self.translate)(fitted.request, model)
        except RequestError as error:
            if not error.param or (name := request.clients_name(error.param)) == error.param:
                raise
            message = error.message.replace(f"`{error.param}`", f"`{name}`")
            raise RequestError(message, name, error.label) from None
        outgoing.layout, outgoing.fitted = self.layout, fitted
        outgoing.dropped = [*outgoing.dropped, *fitted.dropped]
        return outgoing

    def fit(self, request: Request, model: str) -> Fitted:
        is_passed_on = self.is_native(request) and bool(request.original)
        return fit(request, self.endpoint.options, self.endpoint.rules(model), self.has_stop, is_passed_on)

    @abstractmethod
    def translate(self, request: Request, model: str) -> UpstreamRequest:
        """For a request of any other API, of which it reads only the common form."""

    def pass_on(self, request: Request, model: str) -> UpstreamRequest:
        """For a request of its own `api`. What the gateway has no name for reaches the vendor too."""
        raise NotImplementedError

    def continuation(
        self, request: Request, model: str, text: str, max_tokens_used: int
    ) -> UpstreamRequest | None:
        """The request that writes on from `text`, the answer so far. None if this target cannot do that.

        Like `chat_request`, it is asked of the adapter that `for_request` gave.
        """
        form = self.prefill_form(request, model)
        if not (form and may_continue(request, self.endpoint.rules(model), form)):
            return None
        if not (going_on := continued(request, form, text, max_tokens_used, self.layout)):
            return None
        outgoing = self.chat_request(going_on, model)
        outgoing.prefill, outgoing.echo = going_on.messages[-1].text, form.echo
        return outgoing

    def prefill_form(self, request: Request, model: str) -> Form | None:
        """How this model is told to continue a text, if it can be."""
        return None

    @abstractmethod
    def reader(self) -> StreamReader: ...

    async def credentials(self, request: UpstreamRequest, key: str | None) -> dict[str, str]:
        """The headers that authorize this request. Their values are kept out of error messages."""
        if not key:
            return {}
        header = (self.endpoint.options.auth_header or self.auth_header).lower()
        return {header: f"Bearer {key}" if header == "authorization" else key}

    def count_request(self, request: Request, model: str) -> UpstreamRequest | None:
        """The request for the number of tokens in a prompt, or None if the vendor cannot count them."""
        return None

    def read_count(self, payload: Json) -> Json:
        """The vendor's count, as `input_tokens` beside any fields of its own."""
        return {**payload, "input_tokens": int(payload["input_tokens"])}

    def models_request(self, cursor: str | None) -> UpstreamRequest | None:
        """The request for a page of the vendor's model list, or None if it has no list."""
        return None

    def read_models(self, payload: Json) -> ModelPage:
        raise NotImplementedError

    def embedding_requests(self, request: EmbeddingRequest, model: str) -> list[UpstreamRequest]:
        """As many requests as the vendor's batch size makes necessary, in the order of the inputs."""
        raise unsupported("model", self.endpoint.vendor, "embeddings")

    def read_embeddings(self, payload: Json) -> Embeddings:
        raise NotImplementedError
