"""The errors of accounting."""

from collections.abc import Iterable
from math import ceil

from adapters.errors import GatewayError
from app.accounting import periods
from app.accounting.allowance import Allowance
from app.store.counts.model import WINDOW, Obstacle


def past_limit(allowance: Allowance, obstacle: Obstacle, now: float) -> GatewayError:
    limits, who = allowance.limits, _named(allowance.client, allowance.key)
    budget = f"budget of ${limits.budget_usd or 0:.12g} for this {limits.budget_period} (`budget_usd`)"
    match obstacle:
        case "budget":
            resets_at = periods.as_text(periods.end_of(periods.current(limits.budget_period)))
            code, message = "insufficient_quota", f"{who} has spent its {budget}. It resets at {resets_at}."
            return GatewayError(429, code, message, kind=code, headers={"x-should-retry": "false"})
        case "reserved":
            return _rate_limited(
                f"{who} has open requests that may use up its {budget}. Try again shortly.", 1
            )
        case "open":
            limit = f"{limits.max_open_requests} open requests (`max_open_requests`)"
            return _rate_limited(
                f"{who} is at its limit of {limit}. There is room as soon as one of them ends.", 1
            )
    most: int = getattr(allowance.bounds, obstacle)
    used = [(second.until - now, getattr(second, obstacle)) for second in allowance.window(now)]
    limit, wait = f"{most} {obstacle} a minute (`{obstacle}_per_minute`)", _wait_until_below(most, used)
    return _rate_limited(f"{who} is at its limit of {limit}. Try again in {wait} s.", wait)


def price_unknown(client: str, key: str, targets: Iterable[str]) -> GatewayError:
    names = ", ".join(repr(target[:200]) for target in targets)
    message = (
        f"{_named(client, key)} has a budget, and the gateway knows no price for {names}. "
        'Its operator can set one under [prices."UPSTREAM/MODEL"].'
    )
    return GatewayError(403, "price_unknown", message, param="model")


def usage_not_kept() -> GatewayError:
    return GatewayError(404, "usage_not_kept", "This gateway keeps no spend, since it has no [store].")


def _named(client: str, key: str) -> str:
    return f"The key `{key}` of the client `{client}`" if key else f"The client `{client}`"


def _rate_limited(message: str, wait: int) -> GatewayError:
    return GatewayError(429, "rate_limit_exceeded", message, headers={"retry-after": str(wait)})


def _wait_until_below(limit: int, used: list[tuple[float, int]]) -> int:
    """`used` has counts in order, each with the seconds for which it still counts."""
    total, wait = sum(count for _, count in used), 1
    for seconds, count in used:
        if total < limit:
            break
        # One second more, since the store may merge this count with later ones of the same second.
        total, wait = total - count, ceil(seconds) + 1
    return min(WINDOW, wait)
