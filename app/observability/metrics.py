"""Prometheus metrics, under OpenTelemetry's GenAI names where it has any. Each is updated once a request."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from time import monotonic
from typing import Any, Literal

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, multiprocess, values

from app.errors import LostRaceError
from app.observability.model_labels import ModelLabels
from app.observability.record import COUNTING, Record
from app.results import AttemptResult

CONTENT_TYPE = prometheus_client.CONTENT_TYPE_PLAIN_0_0_4
SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"

SECONDS = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600, 1800)
TOKENS = (16, 64, 256, 1024, 4096, 16384, 65536, 262144, 1048576)
GEN_AI = ("gen_ai_operation_name", "gen_ai_provider_name", "gen_ai_request_model", "upstream")


@contextmanager
def shared_between_workers() -> Iterator[None]:
    """Metrics that are made inside this are summed over the processes that are forked inside it."""
    # Shared memory stays writable in a container whose root is not.
    with TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        os.environ[SHARED_FOLDER] = folder
        values.ValueClass = values.get_value_class()  # type: ignore[no-untyped-call]
        yield


def forget_worker(pid: int) -> None:
    multiprocess.mark_process_dead(pid)  # type: ignore[no-untyped-call]


class Metrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        own = self.registry = self._exposed = CollectorRegistry()
        shared = os.environ.get(SHARED_FOLDER)
        self._models = ModelLabels(Path(shared, "models") if shared else None)
        if shared:
            self._exposed = CollectorRegistry()
            multiprocess.MultiProcessCollector(self._exposed)  # type: ignore[no-untyped-call]
        else:
            prometheus_client.ProcessCollector(registry=own)

        def counter(name: str, text: str, *labels: str) -> Any:
            return cache(Counter(name, text, labels, registry=own).labels)

        def histogram(name: str, text: str, *labels: str, buckets: tuple[float, ...] = SECONDS) -> Any:
            return cache(Histogram(name, text, labels, registry=own, buckets=buckets).labels)

        def gauge(name: str, text: str, over_workers: Literal["livesum", "livemax"], *labels: str) -> Gauge:
            return Gauge(name, text, labels, registry=own, multiprocess_mode=over_workers)

        self.open_streams = gauge("ssegate_open_streams", "Requests that are being answered.", "livesum")
        self.store_unavailable = gauge(
            "ssegate_store_unavailable", "1 while limits and spend cannot reach the store.", "livemax"
        )
        self.resting_targets = gauge(
            "ssegate_resting_targets", "Models that rest after failures.", "livemax", "upstream"
        )
        self._requests = counter(
            "ssegate_requests", "Requests by how they ended.", "route", "client", "upstream", "outcome"
        )
        self._attempts = counter(
            "ssegate_attempts", "Tries at an upstream by how they ended.", "upstream", "outcome"
        )
        self._account_refusals = counter(
            "ssegate_account_refusals", "Tries that a vendor refused for its key or credit.", "upstream"
        )
        self._retries = counter("ssegate_retries", "Failed tries that another one followed.", "upstream")
        self._repairs = counter("ssegate_repairs", "Repairs made to upstream streams.", "upstream", "repair")
        self._mends = counter("ssegate_mends", "Fields mended after a vendor's refusal.", "upstream", "field")
        self._tokens = counter(
            "ssegate_tokens", "Tokens as vendors count them.", "client", "upstream", "type"
        )
        self._cost = counter(
            "ssegate_cost_usd", "What attempts cost, in dollars.", "client", "upstream", "model"
        )
        self._duration = histogram(
            "gen_ai_server_request_duration_seconds", "Time to a request's end.", *GEN_AI, "error_type"
        )
        self._first_token = histogram(
            "gen_ai_server_time_to_first_token_seconds", "Time to the first model output.", *GEN_AI
        )
        self._usage = histogram(
            "gen_ai_client_token_usage", "Tokens per request.", *GEN_AI, "gen_ai_token_type", buckets=TOKENS
        )
        self._network_silence = histogram(
            "ssegate_network_silence_seconds", "A request's longest wait for any byte.", "upstream"
        )
        self._content_silence = histogram(
            "ssegate_content_silence_seconds", "A request's longest wait for model output.", "upstream"
        )

    def observe(self, record: Record) -> None:
        last = record.last_attempt
        self._requests(
            record.route, record.client or "", last.upstream if last else "", record.error or "ok"
        ).inc()
        for attempt in record.attempts:
            self._count_attempt(attempt, record.client or "")
            if attempt is not last and not isinstance(attempt.error, LostRaceError):
                self._retries(attempt.upstream).inc()
        if last and record.operation != COUNTING:
            self._observe_answer(record, last)
        for attempt, charge in record.charge.by_attempt if record.charge else ():
            if charge.dollars is not None:
                model = self._models.label(attempt.model, bool(attempt.usage or attempt.first_output))
                self._cost(record.client or "", attempt.upstream, model).inc(charge.dollars)

    def _count_attempt(self, attempt: AttemptResult, client: str) -> None:
        upstream = attempt.upstream
        self._attempts(upstream, attempt.outcome).inc()
        # The series must be there at 0, or Prometheus would not see the first refusal as an increase.
        refusals = self._account_refusals(upstream)
        if attempt.error and attempt.is_account_refused:
            refusals.inc()
        for repair, count in attempt.repairs.items():
            self._repairs(upstream, repair).inc(count)
        for name in attempt.mended:
            self._mends(upstream, name).inc()
        if attempt.usage:
            self._tokens(client, upstream, "input").inc(attempt.prompt_tokens)
            self._tokens(client, upstream, "output").inc(attempt.completion_tokens)

    def _observe_answer(self, record: Record, last: AttemptResult) -> None:
        first_output = record.first_output
        model = self._models.label(last.model, has_answered=not record.error or bool(first_output))
        gen_ai = (record.operation, last.vendor, model, last.upstream)
        self._duration(*gen_ai, record.error or "").observe(monotonic() - record.started)
        self._network_silence(last.upstream).observe(max([a.network_silence for a in record.attempts]))
        self._content_silence(last.upstream).observe(max([a.content_silence for a in record.attempts]))
        if first_output:
            self._first_token(*gen_ai).observe(first_output)
        if last.usage and not last.error:  # A broken answer's count is not its size.
            self._usage(*gen_ai, "input").observe(last.prompt_tokens)
            self._usage(*gen_ai, "output").observe(last.completion_tokens)

    def render(self) -> bytes:
        return prometheus_client.generate_latest(self._exposed)
