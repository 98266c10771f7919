"""The tokens of a prompt, for a vendor that cannot count them. It errs high: clients compact by it."""

from math import ceil

from adapters.json_values import as_text
from adapters.request import FilePart, ImagePart, Native, Part, Request, TextPart, Tool

# A token is about four bytes of English, and three of code or Chinese. Some models take digits singly.
BYTES_PER_TOKEN = 3
DIGITS = b"0123456789"
PER_MESSAGE = 8
PER_IMAGE = 2500
# A page is read as text and as an image. Pages are not counted, as that takes a PDF parser.
PER_PAGE = 3000
BASE64_PER_PAGE = 40_000


def estimate_tokens(request: Request) -> int:
    tokens = sum(map(_of_tool, request.tools))
    if wanted := request.response_format:
        tokens += _of_text(as_text(wanted.schema))
    for message in request.messages:
        tokens += PER_MESSAGE + sum(map(_of_part, message.parts)) + _of_text(message.reasoning or "")
        tokens += sum(PER_MESSAGE + _of_text(call.name + call.arguments) for call in message.calls)
    return tokens


def _of_tool(tool: Tool | Native) -> int:
    fields = tool.fields if isinstance(tool, Native) else [tool.name, tool.description, tool.schema]
    return PER_MESSAGE + _of_text(as_text(fields))


def _of_part(part: Part) -> int:
    match part:
        case TextPart():
            return _of_text(part.text)
        case ImagePart():
            return PER_IMAGE
        case FilePart():
            return PER_PAGE * ceil(len(part.url or "") / BASE64_PER_PAGE)
    return 0


def _of_text(text: str) -> int:
    data = text.encode()
    others = len(data.translate(None, DIGITS))
    return len(data) - others + ceil(others / BYTES_PER_TOKEN)
