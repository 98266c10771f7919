"""Shows in the log and in a gauge when a target begins to rest, and when it stops."""

import asyncio
from time import monotonic

from app.observability.log import log
from app.observability.metrics import Metrics
from app.observability.record import short
from app.routing.health import Health
from app.routing.route import TargetKey


class RestReporter:
    def __init__(self, health: Health, metrics: Metrics) -> None:
        self._health = health
        self._metrics = metrics
        self._ends: dict[TargetKey, asyncio.TimerHandle] = {}  # Of the targets that rest.

    def check(self, key: TargetKey) -> None:
        """Called whenever the target's rest may have begun, changed or ended."""
        upstream, _, model, _ = key
        now, timer = monotonic(), self._ends.pop(key, None)
        if timer:
            timer.cancel()
        if rest := self._health.rest_of(key, now):
            self._ends[key] = asyncio.get_running_loop().call_later(rest.ends - now, self.check, key)
        if rest and not timer:
            seconds = round(rest.ends - now)
            log.warning(
                "rest_began", upstream=upstream, model=short(model), cause=rest.cause, seconds=seconds
            )
            self._metrics.resting_targets.labels(upstream).inc()
        elif timer and not rest:
            log.info("rest_ended", upstream=upstream, model=short(model))
            self._metrics.resting_targets.labels(upstream).dec()
