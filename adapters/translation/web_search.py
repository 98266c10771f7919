"""Claude's web search, for a vendor that has a search of its own."""

from msgspec.structs import replace

from adapters.request import Native, Request, Tool, ToolChoice


def asks_for_search(request: Request) -> bool:
    return request.api == "messages" and any(map(_is_search, request.tools))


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
    return replace(
        request,
        tools=tools,
        tool_choice=None if is_chosen else request.tool_choice,
        params=request.params | {"web_search_options": {}},
    )


def _is_search(tool: Tool | Native) -> bool:
    """A search that is held to certain domains is not: the vendor's own would range freely."""
    if not (isinstance(tool, Native) and tool.kind.startswith("web_search_")):
        return False
    return not (tool.fields.get("allowed_domains") or tool.fields.get("blocked_domains"))
