"""Claude's betas. The clouds know fewer than Anthropic does, and refuse a request with any other."""

import re

from msgspec.structs import replace

from adapters.base import UpstreamRequest
from adapters.layout import REMOVED, edited
from adapters.mending.hints import places_of
from adapters.request import BETAS_HEADER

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


def betas_in(sent: UpstreamRequest) -> list[str]:
    """They are in the body if its layout has a place for them, and else in the header."""
    for _, listed in places_of("betas", sent):
        return [beta for beta in listed if isinstance(beta, str)] if isinstance(listed, list) else []
    return [beta for listed in sent.headers.get(BETAS_HEADER, "").split(",") if (beta := listed.strip())]


def with_betas(betas: list[str], sent: UpstreamRequest) -> UpstreamRequest:
    for path, _ in places_of("betas", sent):
        return replace(sent, fields=edited(sent.fields, path, lambda _: betas or REMOVED))
    headers = {name: value for name, value in sent.headers.items() if name != BETAS_HEADER}
    return replace(sent, headers=headers | {BETAS_HEADER: ",".join(betas)} if betas else headers)


def named_in(complaint: str, betas: list[str]) -> tuple[str, ...]:
    words = set(re.findall(r"[\w-]+", complaint))
    return tuple(beta for beta in betas if beta in words)


def suspects(betas: list[str]) -> tuple[str, ...]:
    return tuple(beta for beta in betas if not beta.startswith(ON_BEDROCK)) or tuple(betas)
