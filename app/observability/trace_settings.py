"""Whether OpenTelemetry's variables ask for traces. Its SDK is imported only if they do."""

import os
from collections.abc import Callable, Coroutine

from app.observability.log import log
from app.observability.record import Record

Observers = list[Callable[[Record], None]]


def find_traces() -> Callable[[Observers], Coroutine[None, None, None]] | None:
    """The task that traces a worker's requests. The variables may be meant for other programs in the same
    environment, so those that cannot be followed are no reason not to start."""
    exporters = _variable("OTEL_TRACES_EXPORTER").replace(",", " ").split()
    is_asked = "otlp" in exporters if exporters else bool(_otlp_variable("ENDPOINT"))
    if not is_asked or _variable("OTEL_SDK_DISABLED") == "true":
        return None
    if _otlp_variable("PROTOCOL") == "grpc":
        log.warning("traces_off", reason="Only OTLP over HTTP is sent. Use `http/protobuf`, on port 4318.")
        return None
    try:
        from app.observability.traces import trace_requests
    except ImportError:
        log.warning("traces_off", reason="Traces need the extra: pip install 'ssegate[otel]'.")
        return None
    except ValueError as error:  # The SDK reads some of its variables when it is imported.
        log.warning("traces_off", reason=f"An OTEL_* variable is not usable: {error}")
        return None
    return trace_requests


def _otlp_variable(name: str) -> str:
    return _variable(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or _variable(f"OTEL_EXPORTER_OTLP_{name}")


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()
