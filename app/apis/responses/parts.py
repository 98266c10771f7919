"""Reads the content of a message or of a tool's output."""

from msgspec import Struct

from adapters.errors import RequestError
from adapters.json_values import Json
from adapters.request import AudioPart, FilePart, ImagePart, Native, Part, TextPart
from app.apis.reading import Audio, cache_mark, checked, file_url, simplest


class Media(Struct):
    image_url: str | None = None
    detail: str | None = None
    file_data: str | None = None
    file_url: str | None = None
    file_id: str | None = None
    filename: str | None = None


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
