"""Other names for the tools whose own a vendor would refuse, as many from MCP servers are."""

import hashlib
import re

from msgspec.structs import replace

from adapters.catalog.options import ToolNames
from adapters.request import Message, Native, Request, Tool

TAKEN: dict[ToolNames, re.Pattern[str]] = {
    "up_to_64": re.compile(r"[A-Za-z0-9_-]{1,64}"),
    "up_to_128": re.compile(r"[A-Za-z0-9_-]{1,128}"),
    "letter_first": re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}"),
    "google": re.compile(r"[A-Za-z_][A-Za-z0-9_-]{0,127}"),
    "identifiers": re.compile(r"[A-Za-z_][A-Za-z0-9_]*"),
}
MAX_LENGTH = 64  # Of a new name, which every vendor takes.


def fitted_names(tools: list[Tool | Native], form: ToolNames) -> dict[str, str]:
    """The new names, by the client's. A tool gets the same one on every turn, so the prompt's cache holds."""
    if not (pattern := TAKEN.get(form)):
        return {}
    own = [tool.name for tool in tools if isinstance(tool, Tool)]
    return {name: plain_name(name) for name in own if not pattern.fullmatch(name)}


def plain_name(name: str) -> str:
    """The end of a long name says what the tool does, so its middle goes. The hash keeps names apart."""
    plain = re.sub(r"[^A-Za-z0-9_]", "_", name)
    plain = plain if plain[:1].isalpha() else f"t_{plain}"
    mark = hashlib.sha256(name.encode()).hexdigest()[:8]
    room = MAX_LENGTH - len(mark) - 1
    short = plain if len(plain) <= room else f"{plain[:18]}_{plain[19 - room :]}"
    return f"{short}_{mark}"


def with_names(request: Request, names: dict[str, str]) -> Request:
    """In its tools, its choice among them, and the calls in its history."""

    def renamed(message: Message) -> Message:
        calls = tuple(replace(call, name=names.get(call.name, call.name)) for call in message.calls)
        return replace(message, calls=calls)

    choice = request.tool_choice
    return replace(
        request,
        tools=[
            replace(tool, name=names.get(tool.name, tool.name)) if isinstance(tool, Tool) else tool
            for tool in request.tools
        ],
        tool_choice=choice and replace(choice, names=tuple(names.get(name, name) for name in choice.names)),
        messages=[renamed(message) if message.calls else message for message in request.messages],
    )
