"""What the native protocols do alike with the parts of a message."""

import base64
import mimetypes

from adapters.errors import RequestError, unsupported
from adapters.request import AudioPart, FilePart, Inline, Native


def unsupported_part(part: AudioPart | FilePart | Native, vendor: str, advice: str = "") -> RequestError:
    """Names the part by its `type` in the client's request."""
    kind = part.kind if isinstance(part, Native) else "file" if isinstance(part, FilePart) else "input_audio"
    return unsupported("messages", vendor, f"`{kind}` parts", advice)


def file_name(part: FilePart) -> str | None:
    """OpenAI needs a name beside a file's content, and tells the kind of file by it."""
    if part.filename or not (part.url or "").startswith("data:"):
        return part.filename
    media_type = (part.url or "")[5:200].partition(";")[0]
    return f"file{mimetypes.guess_extension(media_type) or ''}"


def is_text(data: Inline) -> bool:
    return data.mime_type.startswith("text/") or data.mime_type.endswith(("json", "/xml", "yaml"))


def file_text(data: Inline) -> str:
    try:
        return base64.b64decode(data.base64).decode("utf-8-sig")
    except ValueError as error:
        raise RequestError(f"A text `file` is not UTF-8 in base64: {error}", "messages") from error
