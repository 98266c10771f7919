"""The errors of accounting. One refusal may go to many requests, so it makes an exception for each."""

from collections.abc import Callable, Iterable
from functools import partial
from math import ceil
from operator import attrgetter

from adapters.errors import GatewayError
from app.accounting import periods
from app.settings.clients import ClientSettings
from app.store.counts.model import WINDOW, Second, Standing

Refusal = Callable[[], GatewayError]


def budget(client: str, limits: ClientSettings, period: str) -> Refusal:
    message = (
        f"The client `{client}` has spent its budget of ${limits.budget_usd:.12g} for this "
        f"{limits.budget_period} (`budget_usd`). It resets at {periods.as_text(periods.end_of(period))}."
    )
    code = "insufficient_quota"
    return partial(GatewayError, 429, code, message, kind=code, headers={"x-should-retry": "false"})


def requests(client: str, limits: ClientSettings, standing: Standing, unreported: int) -> Refusal:
    limit = limits.requests_per_minute or 0
    what = f"{limit} requests a minute (`requests_per_minute`)"
    return _rate_limited(client, what, _wait_until_below(limit, standing, attrgetter("requests"), unreported))


def tokens(client: str, limits: ClientSettings, standing: Standing, unreported: int) -> Refusal:
    limit = limits.tokens_per_minute or 0
    what = f"{limit} tokens a minute (`tokens_per_minute`)"
    return _rate_limited(client, what, _wait_until_below(limit, standing, attrgetter("tokens"), unreported))


def open_requests(client: str, limits: ClientSettings) -> Refusal:
    what = f"{limits.max_open_requests} open requests (`max_open_requests`)"
    return _rate_limited(client, what, 1, "There is room as soon as one of them ends.")


def price_unknown(client: str, targets: Iterable[str]) -> GatewayError:
    names = ", ".join(repr(target[:200]) for target in targets)
    message = (
        f"The client `{client}` has a budget, and the gateway knows no price for {names}. "
        'Its operator can set one under [prices."UPSTREAM/MODEL"].'
    )
    return GatewayError(403, "price_unknown", message, param="model")


def usage_not_kept() -> GatewayError:
    return GatewayError(404, "usage_not_kept", "This gateway keeps no spend, since it has no [store].")


def _rate_limited(client: str, limit: str, wait: int, advice: str = "") -> Refusal:
    message = f"The client `{client}` is at its limit of {limit}. {advice or f'Try again in {wait} s.'}"
    return partial(GatewayError, 429, "rate_limit_exceeded", message, headers={"retry-after": str(wait)})


def _wait_until_below(limit: int, standing: Standing, count: Callable[[Second], int], unreported: int) -> int:
    used, wait = unreported + sum(map(count, standing.window)), 1
    for second in standing.window:
        if used < limit:
            break
        used -= count(second)
        wait = ceil(int(second.until) + 1 - standing.now)  # Later reports may add to it, up to its end.
    return WINDOW if used >= limit else min(WINDOW, max(1, wait))
