"""Log lines on standard error: JSON, or for a terminal, text. Either way one line each, all else escaped."""

import atexit
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable
from functools import cache
from time import monotonic

import msgspec
import structlog
from structlog.typing import EventDict, Processor

from adapters.json_values import without_nulls
from app.observability.log_writer import LogWriter
from app.observability.record import Record

MAX_TEXT = 200

log = structlog.get_logger()

_encode = msgspec.json.Encoder(enc_hook=repr).encode
_processors: list[Processor] = []  # A logger that is in use keeps this list, and so follows a new format.


@cache
def log_writer() -> LogWriter:
    descriptor = sys.stderr.fileno() if sys.stderr else os.open(os.devnull, os.O_WRONLY)
    writer = LogWriter(descriptor, lambda count: log.warning("log_lines_dropped", count=count))
    atexit.register(writer.flush)
    return writer


def set_up_logging(log_format: str) -> None:
    set_log_format(log_format)
    writer = log_writer()
    structlog.configure(_processors, logger_factory=lambda: writer, cache_logger_on_first_use=True)
    logging.basicConfig(handlers=[_LibraryLines()], level=logging.WARNING, force=True)
    logging.captureWarnings(True)


def set_log_format(log_format: str) -> None:
    is_terminal = bool(sys.stderr) and sys.stderr.isatty()
    is_text = log_format == "text" or (log_format == "auto" and is_terminal)
    _processors[:] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso", key="time"),
        _text_renderer(is_terminal) if is_text else _as_json,
    ]


def _as_json(_: object, __: str, fields: EventDict) -> bytes:
    """msgspec is several times as fast as json, but does not escape what lies beyond printable ASCII."""
    try:
        if (line := _encode(fields)).isascii() and b"\x7f" not in line:
            return line
    except UnicodeEncodeError:
        pass
    return json.dumps(fields, separators=(",", ":"), default=repr).encode()


def _text_renderer(has_colors: bool) -> Callable[[object, str, EventDict], bytes]:
    render = structlog.dev.ConsoleRenderer(
        pad_event_to=0, colors=has_colors, repr_native_str=True, sort_keys=False, timestamp_key="time"
    )
    return lambda logger, level, fields: render(logger, level, fields).encode(errors="backslashreplace")


class _LibraryLines(logging.Handler):
    """The warnings of uvicorn, asyncio and other libraries take the same form and the same way."""

    def emit(self, record: logging.LogRecord) -> None:
        write = log.error if record.levelno >= logging.ERROR else log.warning
        if record.exc_info:
            write(record.getMessage(), exception="".join(traceback.format_exception(*record.exc_info)))
        else:
            write(record.getMessage())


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
