"""An answer in JSON from a model that cannot be held to the format, and so is told of it."""

from msgspec.structs import replace

from adapters.json_values import as_text
from adapters.request import Message, Request
from adapters.translation.params import Params

ONLY_JSON = "Give your final answer as {} and nothing else: no text around it, and no code fence."


def with_format_in_words(request: Request, params: Params) -> Request:
    """The request with its `response_format` as the last of the opening system messages."""
    wanted, messages = request.response_format, request.messages
    assert wanted
    words = ONLY_JSON.format("one JSON value" if wanted.schema else "one JSON object")
    if wanted.description:
        words += f"\n{wanted.description}"
    if wanted.schema:
        words += f"\nIt must fit this JSON Schema:\n{as_text(wanted.schema)}"
    params.adjust("response_format")
    if wanted.strict:
        params.dropped.append("response_format.strict")
    at = next((at for at, m in enumerate(messages) if m.role not in ("system", "developer")), len(messages))
    told = [*messages[:at], Message("system", words), *messages[at:]]
    return replace(request, messages=told, response_format=None)
