"""Metrics of the gateway itself, apart from any request."""

import asyncio

from prometheus_client import CollectorRegistry, Counter, Gauge

from app.observability.log import log_writer


class ProcessMetrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        reloads = Counter("ssegate_reloads", "Reloads of the settings.", ["outcome"], registry=registry)
        self.reloads_ok, self.reloads_failed = reloads.labels("ok"), reloads.labels("failed")
        self.last_reload_failed = Gauge(
            "ssegate_last_reload_failed",
            "1 while the settings in use are older than those on disk, which were refused.",
            registry=registry,
            multiprocess_mode="livemax",
        )
        self._dropped = Counter("ssegate_log_lines_dropped", "Log lines that were lost.", registry=registry)

    async def count_dropped_lines(self) -> None:
        """The log's thread cannot do this: a counter has a lock, which a fork could copy while held."""
        counted = 0
        while True:
            await asyncio.sleep(1)
            if (dropped := log_writer().dropped) > counted:
                self._dropped.inc(dropped - counted)
                counted = dropped
