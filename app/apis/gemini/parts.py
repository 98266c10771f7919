"""Reads the parts that hold media."""

import mimetypes
from contextlib import suppress

from msgspec import Struct

from adapters.errors import RequestError
from adapters.gemini.native import MEDIA
from adapters.gemini.spelling import camel
from adapters.json_values import Json
from adapters.request import AudioPart, FilePart, ImagePart, Inline, Native, Part, TextPart
from adapters.translation.parts import file_text, is_text
from app.apis.reading import checked

UPLOADS = "https://generativelanguage.googleapis.com/"  # Only Google can read these.
AUDIO_FORMATS = {"mpeg": "mp3", "x-wav": "wav", "wave": "wav"}


class Media(Struct, rename="camel"):
    mime_type: str = ""
    data: str = ""
    file_uri: str = ""


def read_media(part: Json, param: str) -> Part:
    """A part that holds none stays as it is, for Google alone."""
    if not (kind := next((name for name in MEDIA if name in part), None)):
        return Native({"type": next(iter(part), "empty")})
    param = f"{param}.{kind}"
    media = checked(camel(checked(part[kind], Json, param)), Media, param)
    mime_type = media.mime_type.partition(";")[0].strip().lower()
    if media.file_uri.startswith(UPLOADS):
        return Native({"type": f"{kind} (an upload)"})
    if mime_type.startswith("video/"):  # The data is kept for the estimate of the prompt's tokens.
        return Native({"type": f"{kind} ({mime_type})", "mimeType": mime_type, "data": media.data})
    if kind == "fileData":
        return _by_address(media.file_uri, mime_type or mimetypes.guess_type(media.file_uri)[0] or "")
    return _inline(Inline(mime_type, _in_standard_alphabet(media.data)))


def _inline(data: Inline) -> Part:
    group, _, subtype = data.mime_type.partition("/")
    if group == "audio":
        return AudioPart(data.base64, AUDIO_FORMATS.get(subtype, subtype))
    if is_text(data):  # Most vendors take no file but a PDF.
        with suppress(RequestError):
            return TextPart(file_text(data))
    return _by_address(f"data:{data.mime_type};base64,{data.base64}", data.mime_type)


def _by_address(url: str, mime_type: str) -> Part:
    """Vendors tell the type of a file by its name."""
    if mime_type.startswith("image/"):
        return ImagePart(url)
    extension = mimetypes.guess_extension(mime_type)
    return FilePart(url, filename=extension and f"file{extension}")


def _in_standard_alphabet(data: str) -> str:
    """Google takes the URL-safe one too, with or without padding, and its Python SDK sends that."""
    data = data.replace("-", "+").replace("_", "/")
    return data if "\n" in data else data + "=" * (-len(data) % 4)
