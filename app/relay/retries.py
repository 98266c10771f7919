"""Which target is tried next, after how long, and which failure the client hears of."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from email.utils import parsedate_to_datetime

from adapters.errors import GatewayError, RequestError, UpstreamError, VendorError
from app.relay.exchange import Exchange
from app.relay.routing import Target
from app.relay.watchdog import Watchdog
from app.upstream.reply import Reply

FIRST_BACKOFF = 0.5
# Beyond this the client had better know, and decide for itself.
MAX_WAIT = 10.0


class Plan:
    """Every target is tried before any is tried again. `retries` counts those further rounds."""

    def __init__(self, targets: list[Target], exchange: Exchange, watchdog: Watchdog) -> None:
        self._targets = targets
        self._exchange = exchange
        self._watchdog = watchdog
        self._round = 0
        self._is_committed = False
        self._first_error: GatewayError | None = None
        if len(targets) == 1:  # A keepalive may send the headers before any upstream has answered.
            exchange.client.headers["x-ssegate-upstream"] = targets[0].upstream.name

    async def run(self, attempt: Callable[[Target], Awaitable[bytes]]) -> bytes:
        """What the first attempt that succeeds returns. If none does, the first target's error is raised."""
        queue = [(target, 0, 0.0) for target in sorted(self._targets, key=lambda target: target.is_demoted)]
        while queue:
            target, self._round, not_before = queue.pop(0)
            upstream = target.upstream
            try:
                if self._round:
                    with self._watchdog:
                        await asyncio.sleep(not_before - time.monotonic())
                self._exchange.record.note_attempt(upstream.name, upstream.settings.vendor, target.model)
                self._watchdog.begin_attempt(upstream.stream)
                result = await attempt(target)
            except (UpstreamError, RequestError) as error:
                self._exchange.record.attempt_error = error.label
                _blame(target, error)
                if self._is_committed or _blames_request(error) or error.label == "upstream_total_timeout":
                    raise
                error.__traceback__ = None  # Its frames hold the error too, and that cycle holds the prompt.
                if target is self._targets[0]:
                    self._first_error = error
                if (wait := self._wait_after(error)) is not None:
                    queue.append((target, self._round + 1, time.monotonic() + wait))
            else:
                target.note_success()
                return result
            finally:
                self._watchdog.end_attempt()
        raise self._verdict()

    def commit(self, reply: Reply) -> None:
        """This reply is the one that the client gets, so no other is asked for."""
        self._is_committed, self._first_error = True, None
        upstream = {"x-ssegate-upstream": self._exchange.record.upstream or ""}
        self._exchange.client.headers |= reply.passed_headers() | upstream

    def _wait_after(self, error: GatewayError) -> float | None:
        """None if the target is not to be tried again."""
        is_transient = isinstance(error, UpstreamError) and error.transient
        if not is_transient or self._round >= self._targets[0].upstream.stream.retries:
            return None
        backoff = min(FIRST_BACKOFF * 2 ** min(self._round, 8), MAX_WAIT) * random.uniform(0.5, 1)
        return max(asked, backoff) if (asked := _asked_wait(error)) <= MAX_WAIT else None

    def _verdict(self) -> GatewayError:
        error, self._first_error = self._first_error, None
        assert error
        if self._round and _asked_wait(error) <= MAX_WAIT:
            error.headers["x-should-retry"] = "false"
        return error


def _blame(target: Target, error: GatewayError) -> None:
    """Name the upstream, so that a revoked vendor key is not taken for a wrong client key."""
    upstream = target.upstream
    error.message = f"upstream `{upstream.name}`: {error.message}"
    error.headers["x-ssegate-upstream"] = upstream.name
    is_about_callers_key = upstream.settings.use_client_key and error.status < 500
    if isinstance(error, UpstreamError) and not (_blames_request(error) or is_about_callers_key):
        target.note_failure()


def _blames_request(error: GatewayError) -> bool:
    return isinstance(error, VendorError) and error.blames_request


def _asked_wait(error: GatewayError) -> float:
    with suppress(KeyError, ValueError):
        return float(error.headers["retry-after-ms"]) / 1000
    with suppress(KeyError, ValueError):
        return float(error.headers["retry-after"])
    with suppress(KeyError, ValueError, OverflowError):
        return parsedate_to_datetime(error.headers["retry-after"]).timestamp() - time.time()
    return 0
