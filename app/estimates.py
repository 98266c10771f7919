"""Tokens, where no vendor has counted them. Bills, budgets, token counts and continuations all use these."""

from base64 import b64decode
from math import ceil
from typing import Any

from adapters.base import EmbeddingRequest
from adapters.json_values import encode
from adapters.request import AudioPart, FilePart, ImagePart, Native, Part, Request, TextPart, inline

# In UTF-8 this holds for English, code, Chinese and Japanese alike. Digits take far more, up to a token each.
BYTES_PER_TOKEN = 4
DIGITS = b"0123456789"
PER_MESSAGE = 4
PER_IMAGE = 1600
BASE64_PER_AUDIO_TOKEN = 1000
# A document's page is read as text and as an image. Pages are estimated from the file's size, since counting
# them would need a parser.
PER_PAGE = 2250
BASE64_PER_PAGE = 40_000
MAX_PAGES = 100  # A larger file is mostly pictures.
SNIFFED = 1024  # Characters of base64.


def tokens_in_bytes(size: int) -> int:
    """For text of which only the size in UTF-8 is known."""
    return ceil(size / BYTES_PER_TOKEN)


def tokens_in_text(text: str | bytes) -> int:
    data = text.encode(errors="replace") if isinstance(text, str) else text
    others = len(data.translate(None, DIGITS))
    return len(data) - others + ceil(others / BYTES_PER_TOKEN)


def tokens_in_prompt(request: Request | EmbeddingRequest) -> int:
    """This takes about a millisecond for a megabyte, so a large request is for `offload`."""
    if isinstance(request, EmbeddingRequest):
        return sum(tokens_in_text(one) if isinstance(one, str) else len(one) for one in request.inputs)
    tokens = PER_MESSAGE * len(request.messages)
    for message in request.messages:
        content = message.content
        tokens += tokens_in_text(content) if isinstance(content, str) else sum(map(_in_part, content))
        if message.reasoning:
            tokens += tokens_in_text(message.reasoning)
        for call in message.calls:
            tokens += PER_MESSAGE + tokens_in_text(call.name + call.arguments)
    for tool in request.tools:
        fields = tool.fields if isinstance(tool, Native) else [tool.name, tool.description, tool.parameters]
        tokens += PER_MESSAGE + tokens_in_text(encode(fields))
    if request.response_format:
        tokens += tokens_in_text(encode(request.response_format.schema))
    for value in (*request.params.values(), *request.vendor_params.values()):
        if type(value) in (str, list, dict):  # Such as `documents` or `prediction`.
            tokens += _in_json(value)
    return tokens


def _in_part(part: Part) -> int:
    match part:
        case TextPart():
            return tokens_in_text(part.text)
        case ImagePart():
            return PER_IMAGE
        case AudioPart():
            return len(part.base64) // BASE64_PER_AUDIO_TOKEN
        case FilePart():
            return _in_url(part.url or "")
    return _in_json(part.fields)


def _in_json(value: Any) -> int:
    """A vendor's own block may hold text and media at any depth."""
    match value:
        case str():
            return _in_url(value) if value.startswith("data:") else tokens_in_text(value)
        case {"type": "base64", "media_type": str(label), "data": str(content)} | {
            "mimeType": str(label),
            "data": str(content),
        }:
            return _in_file(label, content)
        case dict():
            return sum(map(_in_json, value.values()))
        case list():
            return sum(map(_in_json, value))
    return 0


def _in_url(url: str) -> int:
    file = inline(url)
    return _in_file(file.mime_type, file.base64) if file else PER_PAGE


def _in_file(label: str, content: str) -> int:
    """Text is known by its first bytes too, since clients label files by habit."""
    try:
        head = b64decode(content[:SNIFFED])
    except ValueError:  # Line breaks have shifted the padding.
        head = b""
    if label.startswith("text/") or _is_text(head):
        size = len(content) * 3 // 4
        return size * tokens_in_text(head) // len(head) if head else tokens_in_bytes(size)
    if label.startswith("image/"):
        return PER_IMAGE
    if label.startswith(("audio/", "video/")):
        return len(content) // BASE64_PER_AUDIO_TOKEN
    return PER_PAGE * min(ceil(len(content) / BASE64_PER_PAGE), MAX_PAGES)


def _is_text(head: bytes) -> bool:
    # The end of the head may split a character.
    is_utf8 = "\ufffd" not in head.decode(errors="replace")[:-1]
    return bool(head) and is_utf8 and b"\0" not in head and not head.startswith(b"%PDF-")
