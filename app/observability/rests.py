"""Shows in the log and in a gauge when a target begins to rest, and when it stops."""

import asyncio
from time import monotonic

from app.observability.log import log
from app.observability.metrics import Metrics
from app.observability.record import short
from app.routing.health import BreakerKey, Health


class RestReporter:
    def __init__(self, health: Health, metrics: Metrics) -> None:
        self._health = health
        self._metrics = metrics
        self._ends: dict[BreakerKey, asyncio.TimerHandle] = {}  # Of the targets that rest.

    def check(self, key: BreakerKey) -> None:
        """Called whenever the target's rest may have begun, changed or ended."""
        (upstream, _, model, _), operation = key
        target = {"upstream": upstream, "model": short(model), "operation": operation}
        now, timer = monotonic(), self._ends.pop(key, None)
        if timer:
            timer.cancel()
        if rest := self._health.rest_of(key, now):
            self._ends[key] = asyncio.get_running_loop().call_later(rest.ends - now, self.check, key)
        if rest and not timer:
            log.warning("rest_began", **target, cause=rest.cause, seconds=round(rest.ends - now))
            self._metrics.resting_targets.labels(upstream).inc()
        elif timer and not rest:
            log.info("rest_ended", **target)
            self._metrics.resting_targets.labels(upstream).dec()
