"""One vendor's web search, for another that has a search of its own."""

from adapters.request import HostedTool, Native, Request, Tool, ToolChoice


def asks_for_search(request: Request) -> bool:
    return any(map(_is_search, request.tools))


def with_own_search(request: Request, beside_functions: bool = True) -> Request:
    """The request as a chat client would ask for a search. The vendor decides by itself when to use it.

    `beside_functions` is whether the model can search in a request that offers functions too.
    """
    choice = request.tool_choice or ToolChoice()
    if not asks_for_search(request) or choice.mode == "none":
        return request
    tools = [tool for tool in request.tools if not _is_search(tool)]
    has_functions = any(isinstance(tool, Tool) for tool in tools)
    if has_functions and not beside_functions:
        return request
    is_chosen = choice.forced_name == "web_search" or not has_functions
    choice_left = None if is_chosen else request.tool_choice
    return request.with_params({"web_search_options": {}}, tools=tools, tool_choice=choice_left)


def is_lone_search(tool: Native, request: Request) -> bool:
    """A model that is asked only to search, and then given no search, would invent what it found."""
    is_forbidden = request.tool_choice is not None and request.tool_choice.mode == "none"
    has_functions = any(isinstance(other, Tool) for other in request.tools)
    return tool.kind.startswith("web_search") and not (is_forbidden or has_functions)


def _is_search(tool: Tool | Native) -> bool:
    return isinstance(tool, HostedTool) and tool.is_search
