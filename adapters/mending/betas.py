"""Claude's betas. The clouds know fewer than Anthropic does, and refuse a request with any other."""

import re

from adapters.json_values import Json, decode, encode

HEADER = "anthropic-beta"
FIELD = "anthropic_beta"  # Bedrock has them in the body.
REFUSED = re.compile(
    r"(unexpected|unknown|unsupported|invalid).{0,2000}anthropic.beta|invalid beta", re.I | re.S
)
# Bedrock does not say which one it refuses, so those go first that it is not known to take.
# These are from LiteLLM's `anthropic_beta_headers_config.json`, and its pull request 19877.
ON_BEDROCK = (
    *("interleaved-thinking-", "context-1m-", "context-management-", "compact-2026-01-12", "effort-"),
    *("computer-use-", "tool-search-tool-", "tool-examples-", "fine-grained-tool-streaming-"),
    *("thinking-binding-controls-", "thinking-display-updates-", "mid-conversation-"),
)


def betas_in(body: Json, headers: dict[str, str]) -> list[str]:
    """`body` is one that `read_body` gave."""
    if FIELD not in body:
        return [beta for listed in headers.get(HEADER, "").split(",") if (beta := listed.strip())]
    listed = decode(encode(body[FIELD]))
    return [beta for beta in listed if isinstance(beta, str)] if isinstance(listed, list) else []


def set_betas(betas: list[str], body: Json, headers: dict[str, str]) -> None:
    if body.pop(FIELD, None) is not None:
        body |= {FIELD: betas} if betas else {}
    elif headers.pop(HEADER, None) and betas:
        headers[HEADER] = ",".join(betas)


def named_in(complaint: str, betas: list[str]) -> tuple[str, ...]:
    words = set(re.findall(r"[\w-]+", complaint))
    return tuple(beta for beta in betas if beta in words)


def suspects(betas: list[str]) -> tuple[str, ...]:
    return tuple(beta for beta in betas if not beta.startswith(ON_BEDROCK)) or tuple(betas)
