"""A client's request, in the one form that every client API reads into and every adapter builds from."""

import re
from base64 import b64encode
from collections.abc import Mapping
from typing import Annotated, Any, Literal, TypedDict, cast
from urllib.parse import unquote_to_bytes

from msgspec import Meta, Struct, field
from msgspec.structs import replace

from adapters.json_values import Json
from adapters.tool_schema import object_schema

Api = str  # The name of an API that clients speak, such as "chat".
# How a client of Responses asks for compaction: on /responses/compact, or with a `compaction_trigger` item.
Compaction = Literal["route", "trigger"]
BETAS_HEADER = "anthropic-beta"  # In it, a request lists the betas of Claude that it uses.
Role = Literal["system", "developer", "user", "assistant", "tool", "function"]

# A piece of a URL that splits no escape. To unquote a long one whole would take fifty times its size.
URL_STEP = re.compile(r".{1,65536}[^%]{0,2}", re.DOTALL)


class Inline(Struct):
    """The content of a `data:` URL."""

    mime_type: str
    base64: str


def inline(url: str) -> Inline | None:
    if url[:5].lower() != "data:":
        return None
    header, _, content = url[5:].partition(",")
    mime_type, *marks = header.lower().split(";", 100)
    if "base64" not in marks:
        content = b64encode(b"".join(map(unquote_to_bytes, URL_STEP.findall(content)))).decode()
    return Inline({"image/jpg": "image/jpeg", "": "text/plain"}.get(mime_type, mime_type), content)


# In each of these, `extra` holds the fields that the gateway has no name for, such as `cache_control`.


class TextPart(Struct):
    text: str
    extra: Json = field(default_factory=dict)


class ImagePart(Struct):
    url: str
    detail: str | None = None
    extra: Json = field(default_factory=dict)


class AudioPart(Struct):
    base64: str
    format: str
    extra: Json = field(default_factory=dict)


class FilePart(Struct):
    """A document, by URL (a `data:` one too) or by the id that the vendor gave it."""

    url: str | None = None
    file_id: str | None = None
    filename: str | None = None
    extra: Json = field(default_factory=dict)


class Native(Struct):
    """A part, tool or param in the client API's own form. Only an upstream of that API can take it."""

    fields: Json

    @property
    def kind(self) -> str:
        return str(self.fields.get("type"))[:60]


class HostedTool(Native):
    """A tool that a vendor runs itself."""

    is_optional: bool = False  # Another vendor may answer without it.
    is_search: bool = False  # It searches the whole web, so another vendor's own search may stand in for it.


Part = TextPart | ImagePart | AudioPart | FilePart | Native


class ToolCall(Struct):
    id: str
    name: str
    arguments: str
    # What the vendor issued just before this call and wants back; `prepare_history` takes it from the id.
    state: list[Json] = field(default_factory=list)
    extra: Json = field(default_factory=dict)
    sealed: tuple[str, ...] = ()  # The same state, packed in reasoning items, for an id that has lost it.


class Message(Struct, gc=False):
    role: Role
    content: str | list[Part] = ""
    calls: tuple[ToolCall, ...] = ()
    call_id: str = ""  # Of a tool result: whose it is.
    call_name: str = ""  # Filled in by `prepare_history`.
    reasoning: str | None = None
    extra: Json = field(default_factory=dict)

    @property
    def parts(self) -> list[Part]:
        return [TextPart(self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        if isinstance(self.content, str):
            return self.content
        return "\n".join(part.text for part in self.content if isinstance(part, TextPart))


def extra_names(messages: list[Message]) -> set[str]:
    """Those in the `extra` of any message, part or call."""
    found: set[str] = set()
    for message in messages:
        if message.extra:  # A result's `name` only repeats that of its call.
            found.update(name for name in message.extra if (message.role, name) != ("tool", "name"))
        if message.calls or type(message.content) is not str:
            for piece in (*message.calls, *message.parts):
                found.update(() if isinstance(piece, Native) else piece.extra)
    return found


class Tool(Struct):
    name: str
    description: str | None = None
    parameters: Json | None = None
    strict: bool | None = None
    extra: Json = field(default_factory=dict)

    @property
    def schema(self) -> Json:
        """The parameters as an object schema, also for a tool that has none."""
        return object_schema(self.parameters or {})


class ToolChoice(Struct):
    mode: Literal["auto", "none", "required"] = "auto"
    names: tuple[str, ...] = ()  # If given, only these tools may be called.

    @property
    def forced_name(self) -> str | None:
        return self.names[0] if self.mode == "required" and len(self.names) == 1 else None


class JsonFormat(Struct):
    """An answer in JSON: any object, or one that fits `schema`."""

    schema: Json | None = None
    name: str = "response"
    description: str | None = None
    strict: bool | None = None


class Parameters(TypedDict, total=False):
    """The fields that many APIs and vendors have, by their names in Chat Completions.

    Beside them stands every field that the gateway has no name for. All are in the client's order.
    """

    n: Annotated[int, Meta(ge=1, le=128)]
    max_tokens: int  # Clients of local servers say -1 for no limit.
    max_completion_tokens: Annotated[int, Meta(ge=1)]
    temperature: float
    top_p: float
    frequency_penalty: float
    presence_penalty: float
    stop: str | list[str]
    reasoning_effort: str
    parallel_tool_calls: bool
    stream_options: Json
    # Vendors disagree on the types of these, so only the vendor can say that a value is wrong.
    logprobs: object
    prompt_cache_key: object
    seed: object
    thinking: object
    top_k: object
    user: object


class Conventions(Struct, frozen=True):
    """Where a client's API differs from Chat Completions."""

    names: Mapping[str, str] = {}  # What it calls the fields that are known here by other names.
    max_temperature: float = 2
    marks_cache_blindly: bool = False  # Its clients set `cache_control` whatever the model is.
    must_ask_for_reasoning: bool = False  # Its clients get none unless they ask to see it.


class Request(Struct):
    model: str
    messages: list[Message]
    stream: bool = False
    tools: list[Tool | Native] = field(default_factory=list)
    tool_choice: ToolChoice | None = None
    response_format: JsonFormat | None = None
    params: Parameters = field(default_factory=Parameters)
    vendor_params: Json = field(default_factory=dict)
    defaulted: tuple[str, ...] = ()  # Those of `params` that an alias gave, and `original` lacks.
    wants_usage: bool = False  # Chat's `stream_options.include_usage`. Upstreams are asked in any case.
    answer_so_far: str = ""  # Of a continuation: the text that the last message now ends with.
    compaction: Compaction | None = None  # With it, the last message asks for a summary.
    api: Api = "chat"
    conventions: Conventions = Conventions()
    # These two are for `Adapter.pass_on`. Chat needs neither, since the fields above lose nothing of it.
    original: Json = field(default_factory=dict)  # The body as the client sent it. It is never changed.
    headers: dict[str, str] = field(default_factory=dict)  # Those that belong to the API, such as betas.

    def clients_name(self, name: str) -> str:
        """What to call a field in a message to the client."""
        return name if name in self.original else self.conventions.names.get(name, name)

    def with_params(self, params: Mapping[str, Any], **changes: Any) -> "Request":
        """A copy in which `params` are added, or take the place of those with their names."""
        return replace(self, params=cast(Parameters, {**self.params, **params}), **changes)
