"""The Responses API's names, which both sides of the gateway use: this adapter, and the API for clients."""

from adapters.json_values import Json

# Values of `include`.
ENCRYPTED_REASONING = "reasoning.encrypted_content"
LOGPROBS = "message.output_text.logprobs"

# The `object` that /responses/compact answers with.
COMPACTED = "response.compaction"
# An `encrypted_content` of ours is packed as a call id is, with this in place of the id. Users store it.
PACKED_CONTENT = "ssegate"

CALLS = ("function_call", "custom_tool_call")
RESULTS = ("function_call_output", "custom_tool_call_output")
# The tools that OpenAI defines and the client runs, by the field of a call that holds its arguments.
BUILT_IN_TOOLS = {
    "shell": "action",
    "local_shell": "action",
    "apply_patch": "operation",
    "tool_search": "arguments",
}
BUILT_IN_CALLS = {f"{tool}_call": tool for tool in BUILT_IN_TOOLS}
BUILT_IN_RESULTS = (
    *("shell_call_output", "local_shell_call_output", "apply_patch_call_output"),
    "tool_search_output",
)


def kind_of(item: Json) -> str:
    """Messages and references may come without a `type`."""
    return str(item.get("type") or ("item_reference" if item.keys() <= {"id", "type"} else "message"))


def is_built_in_call(item: Json) -> bool:
    return kind_of(item) in BUILT_IN_CALLS and not _is_vendors_search(item)


def is_built_in_result(item: Json) -> bool:
    return kind_of(item) in BUILT_IN_RESULTS and not _is_vendors_search(item)


def call_id_field(result: Json) -> str:
    """OpenAI documents a `local_shell_call_output` with its call's id in `id`. Clients also use `call_id`."""
    return "id" if result["type"] == "local_shell_call_output" and not result.get("call_id") else "call_id"


def _is_vendors_search(item: Json) -> bool:
    """A tool search is run by the client or by the vendor, whose own has no call id."""
    is_search = item["type"].startswith("tool_search")
    return is_search and (item.get("execution") == "server" or not item.get("call_id"))
