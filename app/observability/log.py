"""Log lines on standard error: JSON, or for a terminal, text. Either way one line each, all else escaped."""

import logging
import sys
from time import monotonic

import structlog
from structlog.typing import Processor

from adapters.json_values import without_nulls
from app.observability.record import Record

MAX_TEXT = 200

log = structlog.get_logger()


def set_up_logging(log_format: str) -> None:
    is_terminal = sys.stderr.isatty()
    render: Processor = structlog.processors.JSONRenderer(separators=(",", ":"))
    if log_format == "text" or (log_format == "auto" and is_terminal):
        render = structlog.dev.ConsoleRenderer(
            pad_event_to=0, colors=is_terminal, repr_native_str=True, sort_keys=False, timestamp_key="time"
        )
    stamps: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
    ]
    structlog.configure(
        [*stamps, render],
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # The warnings of uvicorn and asyncio take the same form.
    handler = logging.StreamHandler(sys.stderr)
    before: list[Processor] = [*stamps, structlog.processors.format_exc_info]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(render, foreign_pre_chain=before))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def log_request(record: Record) -> None:
    usage = record.usage
    fields = {
        "request_id": record.id,
        "client": record.client,
        "route": record.route[:MAX_TEXT],
        "model": _short(record.model),
        "answered_model": _short(record.answered_model or (record.finish_reason and record.target_model)),
        "upstream": record.upstream,
        "upstream_request_id": record.upstream_request_id,
        "attempts": record.attempts,
        "retried": [f"{upstream}: {error}" for upstream, error in record.retried] or None,
        "status": record.status,
        "upstream_status": record.upstream_status,
        "content_type": record.content_type,
        "finish_reason": record.finish_reason,
        "prompt_tokens": usage and usage.prompt_tokens,
        "completion_tokens": usage and usage.completion_tokens,
        "duration": round(monotonic() - record.started, 3),
        "first_output": record.first_output and round(record.first_output, 3),
        "network_silence": round(record.network_silence, 3) if record.attempts else None,
        "content_silence": round(record.content_silence, 3) if record.attempts else None,
        "last_event": _short(record.last_event),
        "repairs": record.repairs or None,
        "dropped": record.dropped or None,
        "capture": record.capture,
        "error": record.error,
        "bug": record.bug,
    }
    write = log.error if record.bug else log.warning if record.error else log.info
    write("request", **without_nulls(fields))


def _short(text: str | None) -> str | None:
    return text and text[:MAX_TEXT]
