"""A multipart form: read from a client, and written for an upstream with another model's name.

It is written anew, and not patched, so that the upstream cannot find a part in it that the gateway missed.
"""

import os
from typing import Any, NamedTuple

from multipart import (
    MultipartError,
    MultipartSegment,
    ParserLimitReached,
    PushMultipartParser,
    content_disposition_quote,
    parse_options_header,
)

from adapters.errors import GatewayError, RequestError

MAX_PARTS = 1000
MAX_TEXT_BYTES = 16 * 2**20  # Of the parts that are no files. Decoded, they may take four times as much.


class Part(NamedTuple):
    name: str
    filename: str | None
    content_type: str | None
    pieces: list[bytes]

    def head(self) -> bytes:
        lines = f"Content-Disposition: form-data; name={content_disposition_quote(self.name)}"
        if self.filename is not None:
            lines += f"; filename={content_disposition_quote(self.filename)}"
        if self.content_type and self.content_type.isprintable():
            lines += f"\r\nContent-Type: {self.content_type}"
        return f"{lines}\r\n\r\n".encode()


class Form(dict[str, Any]):
    """As a dict it has the parts that are no files, as text. A name that is repeated has a list."""

    def __init__(self, parts: list[Part]) -> None:
        texts: dict[str, list[str]] = {}
        for part in parts:
            if part.filename is None:
                texts.setdefault(part.name, []).append(b"".join(part.pieces).decode(errors="replace"))
        super().__init__((name, values if values[1:] else values[0]) for name, values in texts.items())
        self.parts = parts

    def encode(self, model: str) -> tuple[bytes, str]:
        """The body and its content type. The model comes first, for servers that read a form as it comes."""
        boundary = os.urandom(16).hex()
        parts = [Part("model", None, None, [model.encode()])] if model else []
        parts += [part for part in self.parts if part.name != "model"]
        pieces = []
        for part in parts:
            pieces += [f"--{boundary}\r\n".encode(), part.head(), *part.pieces, b"\r\n"]
        pieces.append(f"--{boundary}--\r\n".encode())
        return b"".join(pieces), f"multipart/form-data; boundary={boundary}"


def read_form(pieces: list[bytes], content_type: str) -> Form:
    """Raises a 400 or a 413. `pieces` is emptied as it is read, so that the bytes are not held twice."""
    parts: list[Part] = []
    pieces.reverse()
    try:
        boundary = parse_options_header(content_type)[1].get("boundary", "")
        with PushMultipartParser(boundary, max_segment_count=MAX_PARTS) as parser:
            while pieces:
                for found in parser.parse(piece) if (piece := pieces.pop()) else ():
                    if isinstance(found, MultipartSegment):
                        parts.append(Part(found.name or "", found.filename, found.header("Content-Type"), []))
                    elif found:
                        parts[-1].pieces.append(found)
    except ParserLimitReached as error:
        message = f"The form is too large: {error}. It may have {MAX_PARTS} parts, each with a few headers."
        raise GatewayError(413, "request_too_large", message) from None
    except MultipartError as error:
        raise RequestError(
            f"The body is not a usable multipart form: {error}.", code="invalid_form"
        ) from None
    if sum(len(piece) for part in parts if part.filename is None for piece in part.pieces) > MAX_TEXT_BYTES:
        message = f"The form has more than {MAX_TEXT_BYTES} bytes in parts that are no files."
        raise GatewayError(413, "request_too_large", message)
    return Form(parts)
