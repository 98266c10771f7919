"""Images, audio and documents as Converse's content blocks."""

import mimetypes
import re
from itertools import count
from pathlib import PurePosixPath

from adapters.errors import RequestError, unsupported
from adapters.json_values import Json
from adapters.request import AudioPart, FilePart, ImagePart, Inline, Native, inline
from adapters.translation.parts import file_text, is_text, unsupported_part

IMAGE_FORMATS = {f"image/{name}": name for name in ("png", "jpeg", "gif", "webp")}
DOCUMENT_FORMATS = {
    "application/pdf": "pdf",
    "application/msword": "doc",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
    "application/vnd.ms-excel": "xls",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
    "text/csv": "csv",
    "text/html": "html",
    "text/markdown": "md",
}


class Media:
    """One serves a whole request, since no two of its documents may have the same name."""

    def __init__(self, vendor: str) -> None:
        self._vendor = vendor
        self._names: set[str] = set()
        self._numbers = count(2)

    def block(self, part: ImagePart | AudioPart | FilePart | Native) -> Json:
        match part:
            case ImagePart():
                data, source = self._content(part.url, "an `image_url`")
                if not (kind := IMAGE_FORMATS.get(data.mime_type)):
                    raise self._refusal(f"an `image_url` of type {data.mime_type:.60}")
                return {"image": {"format": kind, "source": source}}
            case AudioPart():
                return {"audio": {"format": part.format, "source": {"bytes": part.base64}}}
            case FilePart():
                return {"document": self._document(part)}
        raise unsupported_part(part, self._vendor)

    def _document(self, part: FilePart) -> Json:
        data, source = self._content(part.url or part.file_id or "", "a `file`")
        if not (kind := DOCUMENT_FORMATS.get(data.mime_type, "txt" if is_text(data) else None)):
            raise self._refusal(f"a `file` of type {data.mime_type:.60}")
        document: Json = {"format": kind, "name": self._name(part.filename), "source": source}
        if citations := part.extra.get("citations"):
            document["citations"] = citations
            if data.base64 and is_text(data):  # Only a PDF can be cited from its bytes.
                document |= {"format": "txt", "source": {"text": file_text(data)}}
        return document

    def _name(self, filename: str | None) -> str:
        words = re.findall(r"[A-Za-z0-9()\[\]-]+", PurePosixPath((filename or "")[-1000:]).stem)
        name = stem = " ".join(words)[:180].strip() or "document"
        while name in self._names:
            name = f"{stem} ({next(self._numbers)})"
        self._names.add(name)
        return name

    def _content(self, url: str, what: str) -> tuple[Inline, Json]:
        """Its type with any content, and its `source`. Only its name says what is at an S3 address."""
        if url.startswith("s3://"):
            return Inline(mimetypes.guess_type(url)[0] or "unknown", ""), {"s3Location": {"uri": url}}
        if not (data := inline(url)):
            raise self._refusal(f"{what} by address or id", "Send its content as a `data:` URL.")
        return data, {"bytes": data.base64}

    def _refusal(self, what: str, advice: str = "") -> RequestError:
        return unsupported("messages", self._vendor, what, advice)
