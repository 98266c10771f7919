"""What an answer is made of, whoever sent it.

A reader turns each event into `RawDelta`s. The normalizer puts those in order and hands `Delta`s to a writer.

Prose, calls, usage and the finish always have the types below, so that the same rules judge every answer.
All else comes in one of two forms:

- Translated, as `Citation`, `State` and `VendorFields`, for a client of another API than the upstream's.
- Native, as `BlockStart`, `NativeEvent` and `BlockEnd`, for a client of the same API. These hold the vendor's
  own JSON, so that what the gateway does not know passes too. `StreamReader.for_client` chooses the form.
"""

from typing import Any, Literal

from msgspec import Struct, field
from msgspec.structs import replace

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

    index: Any = None
    id: Any = None
    name: Any = None
    arguments: Any = None  # Text, or the value that it would spell.
    choice: int = 0
    name_is_whole: bool = False
    is_whole: bool = False  # It is the whole call, so its `{}` does not stand in for arguments to come.


class CallOpened(Struct):
    number: int
    id: str
    name: str
    choice: int = 0


class CallArguments(Struct, gc=False):
    number: int
    text: str
    choice: int = 0


class CallLeftOpen(Struct):
    """The last call's arguments did not close as JSON, and no more of them will come."""

    is_whole: bool  # The model wrote them all, so they are the client's to judge.


class State(Struct):
    """A signed or encrypted block that the vendor wants back. It rides in the id of the next call."""

    block: Json
    choice: int = 0


class StateMayFollow(Struct):
    """This vendor may sign a call after sending it, so calls wait for the answer's end."""

    choice: int = 0


class HeldOutput(Struct):
    """The model is at work, and a stage holds its output back."""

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


class VendorFields(Struct):
    """Fields that have no type here. `place` is the level of a chat chunk at which they pass on."""

    place: Literal["chunk", "choice", "delta"]
    fields: Json
    choice: int = 0
    is_output: bool = False  # As an image or audio is.


def image(url: str, choice: int = 0) -> VendorFields:
    fields = {"images": [{"type": "image_url", "image_url": {"url": url}}]}
    return VendorFields("delta", fields, choice, is_output=True)


def vendor_citation(fields: Json, start: int, end: int) -> VendorFields:
    """A source in the vendor's own form, for the characters from `start` to `end` of the answer's text."""
    return VendorFields("delta", {"citations": [fields | {"start_index": start, "end_index": end}]})


class VendorToolRun(Struct):
    """A tool that the vendor runs itself is at work. This counts as output: a retry would run it again."""

    choice: int = 0


class BlockStart(Struct):
    """A content block of Messages, or an output item of Responses, begins."""

    number: int  # Tells the answer's blocks apart.
    fields: Json
    is_text: bool = False


class BlockEnd(Struct):
    number: int
    fields: Json = field(default_factory=dict)  # What the vendor says of the block at its end.


class NativeEvent(Struct):
    """Any other event, of the block with this number or else of the whole answer."""

    event: Json
    block: int | None = None
    is_output: bool = False


class Usage(Struct):
    """The totals so far. They include cached and reasoning tokens; the details use OpenAI's names."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int | None = None
    prompt_details: Json = field(default_factory=dict)
    completion_details: Json = field(default_factory=dict)
    extra: Json = field(default_factory=dict)

    def with_total(self) -> "Usage":
        return replace(self, total_tokens=self.total_tokens or self.prompt_tokens + self.completion_tokens)


def token_count(value: object) -> int:
    """An upstream may send anything in the place of a number."""
    return value if type(value) is int and 0 <= value < 2**53 else 0


class Finish(Struct):
    """`word` is the vendor's own. From a reader, `reason` is None for a word that it does not know."""

    reason: FinishReason | None
    word: str = ""
    choice: int = 0


class End(Struct):
    """From an adapter, the protocol's terminator. From the normalizer, the last delta of a whole answer."""


NativeDelta = BlockStart | NativeEvent | BlockEnd
# The normalizer hands these on, and only decides when.
_Shared = Start | Prose | Logprobs | Citation | State | VendorFields | NativeDelta | Usage | Finish | End

RawDelta = _Shared | CallPiece | StateMayFollow | HeldOutput | VendorToolRun
Delta = _Shared | CallOpened | CallArguments | CallLeftOpen


def is_output(delta: Delta) -> bool:
    """Text, reasoning, a refusal, media or a tool call. A role or an empty block is not."""
    if isinstance(delta, VendorFields | NativeEvent):
        return delta.is_output
    return isinstance(delta, Prose | CallOpened | CallArguments)


def moved(delta: Delta, by: int) -> Delta:
    """The delta with any places that it cites `by` characters further on in the answer's text."""
    match delta:
        case Citation() if delta.end:
            return replace(delta, start=delta.start + by, end=delta.end + by)
        case VendorFields(
            fields={"citations": [{"start_index": int(start), "end_index": int(end)} as cited]}
        ):
            return replace(delta, fields=delta.fields | vendor_citation(cited, start + by, end + by).fields)
    return delta
