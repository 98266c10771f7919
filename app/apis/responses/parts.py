"""Reads the content of a message or of a tool's output."""

import re

from msgspec import Struct

from adapters.errors import RequestError
from adapters.json_values import Json
from adapters.request import AudioPart, FilePart, ImagePart, Native, Part, TextPart
from app.apis.reading import Audio, cache_mark, checked, file_url, simplest

FERNET = re.compile(r"gAAAAA[\w-]+=*", re.ASCII)  # The form of what OpenAI encrypts.


class Media(Struct):
    image_url: str | None = None
    detail: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    file_id: str | None = None
    filename: str | None = None


class AgentMessage(Struct):
    author: str
    recipient: str
    content: list[Json]


def read_agent_message(item: Json, param: str) -> str | list[Part]:
    """What one of Codex's agents tells another."""
    message = checked(item, AgentMessage, param)
    parts = [_part(part, f"{param}.content[{at}]") for at, part in enumerate(message.content)]
    return [TextPart(f"A message from the agent {message.author} to {message.recipient}:"), *parts]


def with_plain_task(item: Json) -> Json:
    """Codex marks an agent's task as encrypted also if another vendor's model wrote it in plain text.

    OpenAI would fail to decrypt it, and other vendors would not read it.
    """
    match item:
        case {"type": "agent_message", "content": list(parts)}:
            return item | {"content": [_as_text_if_plain(part) for part in parts]}
    return item


def _as_text_if_plain(part: object) -> object:
    match part:
        case {"type": "encrypted_content", "encrypted_content": str(text)} if not FERNET.fullmatch(text):
            return {"type": "input_text", "text": text}
    return part


def read_content(content: str | list[Json] | None, param: str) -> str | list[Part]:
    if isinstance(content, str):
        return content
    return simplest([_part(part, f"{param}[{at}]") for at, part in enumerate(content or ())])


def _part(fields: Json, param: str) -> Part:
    extra = cache_mark(fields)
    match checked(fields.get("type"), str, f"{param}.type"):
        case "input_text" | "output_text" | "text":
            return TextPart(checked(fields.get("text"), str, f"{param}.text"), extra)
        case "refusal":
            return TextPart(checked(fields.get("refusal"), str, f"{param}.refusal"), extra)
        case "input_image":
            image = checked(fields, Media, param)
            if not (image.image_url or image.file_id):
                raise RequestError(f"`{param}` is an image without an `image_url`.", f"{param}.image_url")
            if image.image_url:
                detail = image.detail if image.detail in ("low", "high") else None
                return ImagePart(image.image_url, detail, extra)
            return FilePart(file_id=image.file_id, extra=extra)
        case "input_file":
            file = checked(fields, Media, param)
            url = file_url(file.file_data, file.filename) or file.file_url
            return FilePart(url, file.file_id, file.filename, extra)
        case "input_audio":
            audio = checked(fields.get("input_audio"), Audio, f"{param}.input_audio")
            return AudioPart(audio.data, audio.format, extra)
    return Native(fields)
