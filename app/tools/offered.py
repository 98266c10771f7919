"""The tools that a request offers: as little of them as it takes to judge a call."""

from collections.abc import Sequence

from adapters.json_values import as_text, decode, encode
from adapters.request import Native, Tool, ToolChoice
from app.tools.lenient_json import is_json_object, read_json, read_object
from app.tools.shapes import Shape


class OfferedTools:
    def __init__(self, tools: Sequence[Tool | Native] = (), choice: ToolChoice | None = None) -> None:
        # Few answers need a schema, and it takes much less memory when it is encoded.
        self._schemas = {tool.name: encode(tool.parameters) for tool in tools if isinstance(tool, Tool)}
        self._shapes: dict[str, Shape] = {}
        choice = choice or ToolChoice()
        allowed = () if choice.mode == "none" else choice.names or self._schemas
        self.allowed = self._schemas.keys() & allowed  # The names that `tool_choice` lets the model call.

    def may_call(self, written: str) -> bool:
        return self.name_for(written) in self.allowed

    def name_for(self, written: str) -> str:
        """Takes blanks, `functions.` or a harmony channel off a name, if that leaves an offered one."""
        bare = written.partition("<|channel|>")[0].strip()
        spellings = (written, bare, bare.removeprefix("functions."))
        return next((name for name in spellings if name in self._schemas), written)

    def shape_of(self, name: str) -> Shape:
        if name not in self._schemas:
            return Shape([], {})
        if name not in self._shapes:
            schema = decode(self._schemas[name]) or {}
            self._shapes[name] = Shape([schema], schema)
        return self._shapes[name]

    def repaired(self, name: str, arguments: str) -> str | None:
        """The arguments as a JSON object, or None if that would take a guess. Valid ones stay as they are."""
        if not is_json_object(arguments):
            value = read_object(arguments)
            return None if value is None else as_text(self.shape_of(name).decoded(value))
        try:
            value = read_json(arguments)
        except ValueError:  # They are valid, but have a key twice, for example.
            return arguments
        meant = self.shape_of(name).decoded(value)
        return arguments if meant == value else as_text(meant)


NO_TOOLS = OfferedTools()
