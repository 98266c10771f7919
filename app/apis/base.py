"""What the relay needs of a client API, and what the APIs share."""

import mimetypes
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, Protocol, TypeVar

import msgspec

from adapters.deltas import Delta
from adapters.errors import GatewayError, RequestError
from adapters.json_values import Json, encode
from adapters.request import Part, Request, TextPart

Shape = TypeVar("Shape")

MAX_MODEL_LENGTH = 1024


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


def checked(value: Any, shape: type[Shape], param: str = "") -> Shape:
    """`value` as `shape`, or a 400 that names the field that does not fit."""
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        problem, _, path = str(error).partition(" - at `$")
        missing = re.search(r"missing required field `(\w+)`", problem)
        name = f"{param}{path.rstrip('`')}{f'.{missing[1]}' if missing else ''}".lstrip(".")
        problem = "It is missing" if missing else problem
        raise RequestError(f"Invalid `{name}`: {problem:.200}.", name) from error


def checked_vendor_params(params: Json | None) -> Json:
    # A client key may be bound to certain models, and the reply has to be a stream.
    if reserved := next((name for name in params or () if name.lower() in ("model", "stream")), None):
        raise RequestError(f"`vendor_params` may not set `{reserved}`.", "vendor_params")
    return params or {}


def simplest(parts: list[Part]) -> str | list[Part]:
    """Every vendor takes a string, and not every one a list."""
    match parts:
        case [TextPart(text, extra)] if not extra:
            return text
    return parts or ""


def file_url(file_data: str | None, filename: str | None) -> str | None:
    """OpenAI documents `file_data` as base64, and its examples make it a `data:` URL. Clients send both."""
    if not file_data or ":" in file_data[:8]:
        return file_data
    return f"data:{mimetypes.guess_type(filename or '')[0] or 'application/pdf'};base64,{file_data}"


def escape_line_ends(frames: bytes) -> bytes:
    """JSON allows these raw, but clients that split lines the Unicode way would cut a frame at them."""
    if 0xE2 not in frames and 0xC2 not in frames:  # Their first bytes, which are quick to rule out.
        return frames
    frames = frames.replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")
    return frames.replace(b"\xc2\x85", rb"\u0085")
