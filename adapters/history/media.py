"""Images and files as what they are. Clients label them by habit, and Claude refuses a wrong label."""

import base64
import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from adapters.history.pairs import as_one_text
from adapters.request import FilePart, ImagePart, Message, Native, Part, TextPart

PDF = "application/pdf"
SIGNATURES = {
    "image/png": re.compile(rb"\x89PNG\r\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
    PDF: re.compile(rb"%PDF-"),
}
DATA_URL = re.compile(r"data:([^;,]{0,200})[^,]{0,200};base64,", re.IGNORECASE)
PDF_ADDRESS = re.compile(r"\w{1,10}://[^?#]*\.pdf(?![^?#])", re.IGNORECASE)
ATTACHED = "(The attachment follows.)"


def true_type(label: str, content: str) -> str:
    """The type that the first bytes of this base64 show or, failing that, the label."""
    try:
        head = base64.b64decode(content[:16])
    except ValueError:
        return label
    return next((kind for kind, signature in SIGNATURES.items() if signature.match(head)), label)


def with_true_types(message: Message) -> Message:
    for part in message.content:
        if isinstance(part, ImagePart | FilePart):
            return replace(message, content=[_as_it_is(part) for part in message.parts])
    return message


def _as_it_is(part: Part) -> Part:
    if not isinstance(part, ImagePart | FilePart) or not (url := part.url):
        return part
    if header := DATA_URL.match(url):
        kind = true_type(header[1], url[header.end() : header.end() + 16])
        url = url if kind == header[1] else f"data:{kind};base64,{url[header.end() :]}"
    else:
        kind = PDF if PDF_ADDRESS.match(url) else ""
    if isinstance(part, ImagePart) and kind == PDF:  # As LiteLLM takes a PDF.
        return FilePart(url, filename="document.pdf", extra=part.extra)
    if isinstance(part, FilePart) and kind in SIGNATURES and kind != PDF:
        return ImagePart(url, extra=part.extra)
    return replace(part, url=url)


def with_text_results(messages: Iterable[Message]) -> Iterator[Message]:
    """For a protocol whose results hold only text. Their media follow them, as the user's."""
    media: list[Part] = []
    for message in messages:
        if media and message.role != "tool":
            yield Message("user", media)
            media = []
        if message.role == "tool" and not isinstance(message.content, str):
            message, taken = without_media(message)
            media += taken
        yield message
    if media:
        yield Message("user", media)


def without_media(result: Message, kept: tuple[type, ...] = ()) -> tuple[Message, list[Part]]:
    """The result with its text and the `kept` kinds of part, and the parts that were taken out."""
    kept = (TextPart, Native, *kept)
    if not (media := [part for part in result.parts if not isinstance(part, kept)]):
        return result, []
    rest = [part for part in result.parts if isinstance(part, kept)]
    return replace(result, content=as_one_text(rest) or ATTACHED), media
