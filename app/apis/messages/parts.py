"""Reads the content blocks that hold text, images and documents."""

from adapters.json_values import Json
from adapters.request import FilePart, ImagePart, Native, Part, TextPart
from app.apis.reading import cache_mark, checked


def read_parts(blocks: list[Json], param: str) -> list[Part]:
    return [part for at, block in enumerate(blocks) for part in read_part(block, f"{param}[{at}]")]


def read_part(block: Json, param: str) -> list[Part]:
    extra = cache_mark(block)
    match kind := kind_of(block, param):
        case "text":
            text = block.get("text")
            return [TextPart(text if type(text) is str else checked(text, str, f"{param}.text"), extra)]
        case "image" | "document":
            return _read_source(block, kind, param)
        case "tool_reference":
            return [TextPart(f"The tool `{block.get('tool_name')}` is now available.", extra)]
        case "search_result":
            found = checked(block.get("content"), list[Json], f"{param}.content")
            return [*_heading(block, "title", "source"), *read_parts(found, f"{param}.content")]
        case "compaction":
            return [TextPart(str(block["content"]), extra)] if block.get("content") else []
    return [Native(block)]


def kind_of(block: Json, param: str) -> str:
    kind = block.get("type")
    return kind if type(kind) is str else checked(kind, str, f"{param}.type")


def _read_source(block: Json, kind: str, param: str) -> list[Part]:
    extra = cache_mark(block)
    match source := checked(block.get("source"), Json, f"{param}.source"):
        case {"type": "base64", "media_type": str(media_type), "data": str(data)}:
            url = f"data:{media_type};base64,{data}"
        case {"type": "url", "url": str(url)}:
            pass
        case {"type": "text", "data": str(text)} | {"type": "content", "content": str(text)}:
            return [*_heading(block, "title", "context"), TextPart(text, extra)]
        case {"type": "content"}:
            inner = checked(source.get("content"), list[Json], f"{param}.source.content")
            return [*_heading(block, "title", "context"), *read_parts(inner, f"{param}.source.content")]
        case _:  # Such as a file that was uploaded to Anthropic.
            return [Native({"type": f"{kind} (source: {source.get('type')})"})]
    if kind == "image":
        return [ImagePart(url, extra=extra)]
    # The title is not used as the file's name, since vendors tell a file's type by its name.
    return [*_heading(block, "title", "context"), FilePart(url, filename="document.pdf", extra=extra)]


def _heading(block: Json, *names: str) -> list[Part]:
    lines = [f"{name.capitalize()}: {block[name]}" for name in names if block.get(name)]
    return [TextPart("\n".join(lines))] if lines else []
