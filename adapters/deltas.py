"""What an answer is made of, whoever sent it.

An adapter turns each event into these as they come. The normalizer hands on the same types, put in order,
but for tool calls: it takes `CallPiece`s and gives `CallOpened` and `CallArguments`.
"""

from typing import Literal

from msgspec import Struct, field

from adapters.json_values import Json

FinishReason = Literal["stop", "length", "tool_calls", "content_filter", "function_call"]


class Start(Struct):
    """The vendor's names for this answer. The first of each counts."""

    id: str | None = None
    model: str | None = None
    created: int | None = None
    issuer: str = ""  # Whose `State` the answer holds. The normalizer fills it in.


class Text(Struct, gc=False):
    text: str
    choice: int = 0


class Reasoning(Struct, gc=False):
    text: str
    choice: int = 0


class Refusal(Struct, gc=False):
    text: str
    choice: int = 0


Prose = Text | Reasoning | Refusal


class CallPiece(Struct):
    """Any part of a tool call, with whatever the vendor gave to say which call it belongs to."""

    index: int | None = None
    id: str | None = None
    name: str | None = None
    arguments: str | Json | None = None
    choice: int = 0
    name_is_whole: bool = False


class CallOpened(Struct):
    number: int
    id: str
    name: str
    choice: int = 0


class CallArguments(Struct, gc=False):
    number: int
    text: str
    choice: int = 0


class State(Struct):
    """A signed or encrypted block that the vendor wants back. It rides in the id of the next call."""

    block: Json
    choice: int = 0
    is_copy: bool = False  # An `ItemEvent` says the same.


class StateMayFollow(Struct):
    """This vendor may sign a call after sending it, so calls wait for the answer's end."""

    choice: int = 0


class Logprobs(Struct):
    """For the text that follows, as entries in OpenAI's shape."""

    content: list[Json] | None = None
    refusal: list[Json] | None = None
    choice: int = 0


class Citation(Struct):
    """A web source for the characters from `start` to `end` of the answer's text."""

    url: str
    title: str = ""
    start: int = 0
    end: int = 0
    choice: int = 0


class Extra(Struct):
    """Fields that pass on as they are, at this level of a chat chunk."""

    place: Literal["chunk", "choice", "delta"]
    fields: Json
    choice: int = 0
    is_output: bool = False  # As an image or audio is.
    is_copy: bool = False  # An `ItemEvent` says the same.


def image(url: str, choice: int = 0, is_copy: bool = False) -> Extra:
    fields = {"images": [{"type": "image_url", "image_url": {"url": url}}]}
    return Extra("delta", fields, choice, is_output=True, is_copy=is_copy)


def vendor_citation(fields: Json, start: int, end: int) -> Extra:
    """A source in the vendor's own form, for the characters from `start` to `end` of the answer's text."""
    return Extra("delta", {"citations": [fields | {"start_index": start, "end_index": end}]})


class ItemEvent(Struct):
    """An event of the Responses API that only a client of that API can use, such as a hosted tool's."""

    item: int  # Tells the answer's items apart.
    event: Json
    choice: int = 0
    is_output: bool = False


class Usage(Struct):
    """The totals so far. They include cached and reasoning tokens; the details use OpenAI's names."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int | None = None
    prompt_details: Json = field(default_factory=dict)
    completion_details: Json = field(default_factory=dict)
    extra: Json = field(default_factory=dict)


class Finish(Struct):
    """`reason` is None for a `word` that the adapter does not know."""

    reason: FinishReason | None
    word: str = ""
    choice: int = 0


class End(Struct):
    """From an adapter, the protocol's terminator. From the normalizer, the last delta of a whole answer."""


Delta = (
    Start
    | Prose
    | CallPiece
    | CallOpened
    | CallArguments
    | State
    | StateMayFollow
    | Logprobs
    | Citation
    | Extra
    | ItemEvent
    | Usage
    | Finish
    | End
)
