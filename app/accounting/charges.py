"""What a request is charged for its attempts: what each vendor reported, and an estimate where it did not."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from adapters.billing import Bill, Item, quantity
from adapters.deltas import Usage
from adapters.errors import UpstreamError, VendorError
from adapters.openai_chat.billing import chat_bill
from app.estimates import tokens_in_bytes
from app.results import AttemptResult, Charge

if TYPE_CHECKING:
    from app.accounting.prices import Prices


def charge_of(attempts: Sequence[AttemptResult], prompt_estimate: int, prices: "Prices | None") -> Charge:
    """Without `prices`, only tokens are counted."""
    total = Charge()
    for attempt in attempts:
        bill = attempt.bill or chat_bill(attempt.usage)
        if bill.usage or _was_worked_on(attempt):
            total.add(attempt, _charge(attempt, bill, prompt_estimate, prices))
    if len(attempts) > 1 and total.dollars is not None:
        total.is_estimate |= any(part.dollars is None for _, part in total.by_attempt)
    return total


def _was_worked_on(attempt: AttemptResult) -> bool:
    error = attempt.error
    if not error or attempt.output_size or attempt.first_output:
        return True
    if not attempt.request_bytes or (attempt.status or 200) >= 300 or isinstance(error, VendorError):
        return False
    if attempt.status is None and isinstance(error, UpstreamError):
        # Any other failure before the reply's headers, such as of the credentials, came before the sending.
        return error.code == "upstream_truncated" or (
            error.status == 504 and error.code != "upstream_unreachable"
        )
    return True  # The vendor may have been reading the prompt, or thinking.


def _charge(attempt: AttemptResult, bill: Bill, prompt_estimate: int, prices: "Prices | None") -> Charge:
    charge = _counted(bill.usage) if bill.usage else Charge()
    is_cut = bill.is_partial or (attempt.error is not None and not attempt.finish_reason)
    # Some servers send zeros in place of a count.
    lacks_prompt = not charge.prompt_tokens
    lacks_output = is_cut or (attempt.output_size > 0 and not charge.completion_tokens)
    if lacks_prompt or lacks_output:
        prompt = prompt_estimate if lacks_prompt else 0
        output = (
            max(tokens_in_bytes(attempt.output_size) - charge.completion_tokens, 0) if lacks_output else 0
        )
        charge.prompt_tokens += prompt
        charge.completion_tokens += output
        bill = _with_estimates(bill, prompt, output)
    if prices:
        dollars, is_exact = prices.cost(attempt, bill, is_counted=not (lacks_prompt or lacks_output))
        if dollars is not None:
            charge.dollars, charge.is_estimate = round(dollars * 1e9) / 1e9, not is_exact
    return charge


def _with_estimates(bill: Bill, prompt: int, output: int) -> Bill:
    if not bill.items:
        return replace(bill, items=[Item({"input": prompt, "output": output})])
    bill = replace(bill, items=[Item(dict(item.quantities), item.model) for item in bill.items])
    bill.add("input", prompt)
    bill.add("output", output)
    return bill


def _counted(usage: Usage) -> Charge:
    charge = Charge(prompt := quantity(usage.prompt_tokens), completion := quantity(usage.completion_tokens))
    if details := usage.prompt_details:
        charge.cache_read_tokens = read = min(quantity(details.get("cached_tokens")), prompt)
        charge.cache_write_tokens = min(quantity(details.get("cache_write_tokens")), prompt - read)
    if details := usage.completion_details:
        charge.reasoning_tokens = min(quantity(details.get("reasoning_tokens")), completion)
    return charge
