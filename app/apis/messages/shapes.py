"""Errors, usage and stop reasons in Anthropic's words."""

import re

from adapters.anthropic.stream import FINISH_REASONS
from adapters.deltas import Finish, Usage, token_count
from adapters.errors import GatewayError
from adapters.json_values import Json

ERROR_TYPES = {
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    504: "timeout_error",
    529: "overloaded_error",
}
STOP_REASONS = {"length": "max_tokens", "tool_calls": "tool_use", "content_filter": "refusal"}
# Claude Code compacts its conversation when an error begins so.
TOO_LONG = "prompt is too long"


def status_of(error: GatewayError) -> int:
    if error.code == "context_length_exceeded":
        return 400
    return 529 if error.kind == "overloaded_error" else error.status


def error_fields(error: GatewayError) -> Json:
    status, message = status_of(error), error.message
    kind = ERROR_TYPES.get(status, "invalid_request_error" if status < 500 else "api_error")
    if error.code == "context_length_exceeded":
        said = re.fullmatch(rf"(upstream `[^`]*`): ({TOO_LONG}.*)", message, re.DOTALL)
        message = f"{said[2]} ({said[1]})" if said else f"{TOO_LONG}: {message}"
    fields: Json = {"type": kind, "message": message, "code": error.code or error.kind}
    return {"type": "error", "error": fields | {"details": error.details} if error.details else fields}


def stop_reason(finish: Finish, has_refused: bool) -> str:
    return STOP_REASONS.get(finish.reason or "", "refusal" if has_refused else "end_turn")


def claudes_stop_reason(finish: Finish) -> str:
    """Claude's own word stands, unless it would hide a lifted call or pass a cut one off as whole."""
    if finish.reason == "tool_calls" and finish.word == "end_turn":
        return "tool_use"
    is_cut = finish.reason == "length" and FINISH_REASONS.get(finish.word) in ("stop", "tool_calls")
    return "max_tokens" if is_cut else finish.word


def usage_fields(usage: Usage) -> Json:
    """The three counts of input add up to the prompt."""
    prompt = token_count(usage.prompt_tokens)
    read = min(token_count(usage.prompt_details.get("cached_tokens")), prompt)
    written = min(token_count(usage.prompt_details.get("cache_write_tokens")), prompt - read)
    fields: Json = {
        "input_tokens": prompt - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "output_tokens": token_count(usage.completion_tokens),
    }
    thinking = token_count(usage.completion_details.get("reasoning_tokens"))
    return fields | {"output_tokens_details": {"thinking_tokens": thinking}} if thinking else fields
