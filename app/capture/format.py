"""A capture, and its file: JSON Lines of a head, one line for each read, and an ending.

This is stored data. A change that an older reader would misread needs a new `VERSION`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Annotated, Literal, TypeVar

import msgspec
from msgspec import Meta, Struct

from adapters.catalog.options import Options
from adapters.json_values import encode, without_nulls
from app.settings.stream import StreamSettings
from app.upstream.playback import Read

VERSION = 1

Seconds = Annotated[float, Meta(ge=0, le=1e9)]  # Since the request was sent.
Size = Annotated[int, Meta(gt=0)]
Line = TypeVar("Line")
Model = TypeVar("Model", StreamSettings, Options)


class UnreadableFileError(ValueError):
    """Its message names the cause."""


class Reading(Struct, omit_defaults=True):
    """The settings that decide how a body is read."""

    choices: Annotated[int, Meta(ge=1, le=128)] = 1
    strict: bool | None = None
    max_event_bytes: Size | None = None
    max_response_bytes: Size | None = None
    think_tags: Literal["off", "tagged", "open"] | None = None
    cumulative_text: bool | None = None

    @classmethod
    def of(cls, choices: int, stream: StreamSettings, options: Options) -> "Reading":
        limits = stream.max_event_bytes, stream.max_response_bytes
        return cls(choices, stream.strict, *limits, options.think_tags, options.cumulative_text)

    def settings(self, kind: type[Model]) -> Model:
        given = without_nulls(msgspec.structs.asdict(self))
        return kind(**{name: value for name, value in given.items() if name in kind.model_fields})


class Head(Struct, kw_only=True):
    ssegate_capture: int = VERSION
    vendor: str | None = None
    status: Annotated[int, Meta(ge=100, le=999)]
    headers: dict[str, str] = {}
    at: Seconds = 0
    redacted: bool = False
    reading: Reading = msgspec.field(default_factory=Reading)


class Cause(Struct):
    code: str
    message: str


class Ending(Struct, omit_defaults=True):
    """The body ended (`clean`) or broke off (`cut`), or the gateway `stopped` reading or holding it."""

    end: Literal["clean", "cut", "stopped", "partial"]
    at: Seconds = 0
    cause: Cause | None = None  # A failure that the bytes do not show, such as a timeout.
    repairs: dict[str, int] = {}  # Of a partial capture: those of the whole stream.


class ReadLine(Struct, omit_defaults=True):
    at: Seconds
    text: str | None = None
    base64: bytes | None = None  # In place of `text`, for bytes that are not UTF-8 on their own.


@dataclass(frozen=True)
class Capture:
    head: Head
    reads: list[Read]
    ending: Ending
    is_timed: bool = True  # A raw body has neither its times nor its cuts.

    @cached_property
    def body(self) -> bytes:
        return b"".join(data for _, data in self.reads)

    @cached_property
    def cuts(self) -> list[int]:
        """The offset at which each read ends."""
        return list(accumulate(len(data) for _, data in self.reads))

    def with_body(self, body: bytes) -> "Capture":
        """Other bytes of the same length, with the same cuts and times."""
        reads = zip(self.reads, self.cuts, strict=True)
        return replace(self, reads=[(at, body[end - len(data) : end]) for (at, data), end in reads])


def lines_of(capture: Capture) -> Iterator[bytes]:
    yield encode(capture.head) + b"\n"
    for at, data in capture.reads:
        try:
            line = ReadLine(at, text=data.decode())
        except UnicodeDecodeError:
            line = ReadLine(at, base64=data)
        yield encode(line) + b"\n"
    yield encode(capture.ending) + b"\n"


def is_capture(content: bytes) -> bool:
    return bool(re.match(rb'\s*\{[^\n]*?(?<!\\)"ssegate_capture"\s*:|\s*\{\s*"ssegate_capture"', content))


def parse(content: bytes) -> Capture:
    lines = [(number, line) for number, line in enumerate(content.splitlines(), 1) if line.strip()]
    version = _decode(*lines[0], dict).get("ssegate_capture")
    if type(version) is int and version > VERSION:
        raise UnreadableFileError(
            f"it is a capture of version {version}, and this ssegate reads up to version {VERSION}. "
            "Upgrade ssegate"
        )
    if version != VERSION:
        raise UnreadableFileError("its `ssegate_capture` is not the number of a version")
    head = _decode(*lines[0], Head)
    if "end" not in _decode(*lines[-1], dict):
        raise UnreadableFileError("the capture has no `end` line, so the file itself was cut short")
    ending = _decode(*lines[-1], Ending)
    reads, latest = [], head.at
    for number, line in lines[1:-1]:
        read = _decode(number, line, ReadLine)
        if (read.text is None) == (read.base64 is None):
            raise UnreadableFileError(f"line {number} of the capture needs either `text` or `base64`")
        if read.at < latest:
            raise UnreadableFileError(f"line {number} of the capture is earlier than the one before it")
        latest = read.at
        if data := read.base64 or (read.text or "").encode():
            reads.append((read.at, data))
    ending.at = max(ending.at, latest)
    return Capture(head, reads, ending)


def _decode(number: int, line: bytes, shape: type[Line]) -> Line:
    try:
        return msgspec.json.decode(line, type=shape)
    except (ValueError, RecursionError) as error:
        raise UnreadableFileError(f"line {number} of the capture cannot be read: {error}") from None
