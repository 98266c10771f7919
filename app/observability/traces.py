"""A span for each request and a child for each attempt, made from the record when the request is over.

The GenAI names are spelled out here, since OpenTelemetry's package of constants has deprecated them.
"""

import asyncio
import logging
import threading
import time
from functools import partial
from importlib.metadata import version

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import OTELResourceDetector, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from adapters.json_values import Json, without_nulls
from app.errors import LostRaceError
from app.observability.log import log
from app.observability.record import Record, short
from app.observability.trace_settings import Observers
from app.results import AttemptResult

# At shutdown, the time that the last spans have to leave. The SDK would wait 30 s for a dead collector.
LAST_SPANS = 1.0
# The vendors that OpenTelemetry knows by another name.
PROVIDERS = {
    "azure": "azure.ai.openai",
    "bedrock": "aws.bedrock",
    "gemini": "gcp.gemini",
    "mistral": "mistral_ai",
    "openai-responses": "openai",
    "vertex": "gcp.vertex_ai",
    "xai": "x_ai",
}

_parent_in = TraceContextTextMapPropagator().extract
# It would log each bad `tracestate` whole, as the client sent it.
logging.getLogger("opentelemetry.trace.span").setLevel(logging.ERROR)


async def trace_requests(observers: Observers) -> None:
    """Runs in each worker, after the fork, so that each has its own thread and its own connection."""
    try:
        provider = _create_provider()
    except (ValueError, RuntimeError) as error:
        log.warning("traces_off", reason=f"An OTEL_* variable is not usable: {error}")
        return
    observers.append(partial(_trace, provider.get_tracer("ssegate", version("ssegate"))))
    try:
        await asyncio.Event().wait()
    finally:
        (closing := threading.Thread(target=provider.shutdown, daemon=True)).start()
        await asyncio.to_thread(closing.join, LAST_SPANS)


def _create_provider() -> TracerProvider:
    ours = Resource.create({"service.name": "ssegate", "service.version": version("ssegate")})
    provider = TracerProvider(resource=ours.merge(OTELResourceDetector().detect()), shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    return provider


def _trace(tracer: Tracer, record: Record) -> None:
    now, wall_clock = time.monotonic(), time.time_ns()

    def at(moment: float) -> int:
        return wall_clock - int((now - moment) * 1e9)

    parent = _parent_in(without_nulls({"traceparent": record.traceparent, "tracestate": record.tracestate}))
    name = "HTTP" if record.path else f"{record.method} {record.route}"  # Names must be few.
    request = tracer.start_span(name, parent, SpanKind.SERVER, start_time=at(record.started))
    if not request.is_recording():
        return
    request.set_attributes(_of_request(record))
    within = set_span_in_context(request)
    asked = {"gen_ai.operation.name": record.operation, **_of_parameters(record)}
    for attempt in record.attempts:
        attributes = asked | _of_attempt(attempt)
        name = f"{record.operation} {short(attempt.model)}"
        span = tracer.start_span(name, within, SpanKind.CLIENT, attributes, start_time=at(attempt.started))
        has_failed = attempt.error and attempt.outcome != "client_closed"
        if has_failed and not isinstance(attempt.error, LostRaceError):
            _mark_failed(span, attempt.outcome)
        span.end(at(attempt.ended))
    # For a server's span, a 4xx is the client's failure. A stream that breaks under a 200 is ours.
    if record.error and record.error != "client_closed" and not 400 <= (record.status or 0) < 500:
        _mark_failed(request, record.error)
    request.end(wall_clock)


def _mark_failed(span: Span, outcome: str) -> None:
    """An error's message is left out, since a vendor may quote the prompt in it."""
    span.set_attribute("error.type", outcome)
    span.set_status(StatusCode.ERROR)


def _of_request(record: Record) -> Json:
    attributes = {
        "http.request.method": record.method,
        "http.route": None if record.path else record.route,
        # A route's path is given with its `{id}`, since the id of a stored response is a secret.
        "url.path": short(record.path) or record.route,
        "url.scheme": "http",  # TLS ends in front of the gateway.
        "http.response.status_code": record.status,
        "ssegate.request_id": record.id,
        "ssegate.client": record.client,
        "ssegate.model": short(record.model),
        "ssegate.outcome": record.error or "ok",
        "ssegate.cost_usd": record.charge and record.charge.dollars,
    }
    return without_nulls(attributes)


def _of_parameters(record: Record) -> Json:
    """A client may send anything in the place of a number."""
    return {
        f"gen_ai.request.{name.replace('max_completion_tokens', 'max_tokens')}": value
        for name, value in record.parameters.items()
        if _is_number(value)
    }


def _of_attempt(attempt: AttemptResult) -> Json:
    attributes: Json = {
        "gen_ai.provider.name": PROVIDERS.get(attempt.vendor, attempt.vendor),
        "gen_ai.request.model": short(attempt.model),
        "gen_ai.response.id": attempt.answer_id,
        "gen_ai.response.model": attempt.answered_model,
        "gen_ai.response.finish_reasons": attempt.finish_reason and [attempt.finish_reason],
        "gen_ai.response.time_to_first_chunk": attempt.seconds_to_first_output,
        "server.address": attempt.host,
        "server.port": attempt.port,
        "http.response.status_code": attempt.status,
        "ssegate.upstream": attempt.upstream,
        "ssegate.upstream_request_id": attempt.request_id,
        "ssegate.purpose": attempt.purpose,
        "ssegate.outcome": attempt.outcome,
    }
    if usage := attempt.usage:
        tokens = {
            "input_tokens": usage.prompt_tokens,
            "output_tokens": usage.completion_tokens,
            "cache_read.input_tokens": usage.prompt_details.get("cached_tokens"),
            "cache_write.input_tokens": usage.prompt_details.get("cache_write_tokens"),
            "reasoning.output_tokens": usage.completion_details.get("reasoning_tokens"),
        }
        attributes |= {f"gen_ai.usage.{name}": count for name, count in tokens.items() if _is_number(count)}
    return without_nulls(attributes)


def _is_number(value: object) -> bool:
    """A number that does not fit in 64 bits would make the exporter drop its whole batch."""
    return isinstance(value, int | float) and abs(value) < 2**63
