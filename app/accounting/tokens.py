"""The tokens that an attempt used: as the vendor reported them, and estimated where it did not."""

from msgspec import Struct

from adapters.deltas import token_count
from adapters.errors import UpstreamError
from app.estimates import tokens_in_bytes
from app.results import AttemptResult

MAX_TOKENS = 10**9  # A larger count is a vendor's fault, and must not overflow the store.


class Tokens(Struct, gc=False):
    prompt: int = 0  # With the two below.
    completion: int = 0  # With reasoning.
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0
    is_estimate: bool = False


def tokens_of(attempt: AttemptResult, prompt_estimate: int) -> Tokens | None:
    """None for an attempt that no vendor would bill."""
    usage = attempt.usage
    if not (usage or _was_worked_on(attempt)):
        return None
    tokens = Tokens()
    if usage:
        tokens.prompt, tokens.completion = _count(usage.prompt_tokens), _count(usage.completion_tokens)
        tokens.cache_read = min(_count(usage.prompt_details.get("cached_tokens")), tokens.prompt)
        written = _count(usage.prompt_details.get("cache_write_tokens"))
        tokens.cache_write = min(written, tokens.prompt - tokens.cache_read)
        tokens.reasoning = min(_count(usage.completion_details.get("reasoning_tokens")), tokens.completion)
    if not tokens.prompt:  # Some servers send zeros in place of a count.
        tokens.prompt = prompt_estimate
        tokens.is_estimate = True
    if attempt.output_size and (not tokens.completion or (attempt.error and not attempt.finish_reason)):
        tokens.completion = max(tokens.completion, tokens_in_bytes(attempt.output_size))
        tokens.is_estimate = True
    return tokens


def _was_worked_on(attempt: AttemptResult) -> bool:
    error = attempt.error
    if not error or attempt.output_size or attempt.first_output:
        return True
    if not attempt.request_bytes or (attempt.status or 200) >= 300:
        return False
    # The gateway hung up on a vendor that may have been reading the prompt, or thinking.
    return not isinstance(error, UpstreamError) or (attempt.status is not None and error.status == 504)


def _count(value: object) -> int:
    return min(token_count(value), MAX_TOKENS)
