"""Log lines on standard error: JSON, or for a terminal, text. Either way one line each, all else escaped."""

import atexit
import json
import logging
import os
import sys
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cache
from typing import Any

import msgspec
import structlog
from structlog.typing import EventDict, FilteringBoundLogger, Processor

from app.observability.log_writer import LogWriter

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


def command_log(log_format: str) -> FilteringBoundLogger:
    """For a command that ends soon. It writes at once, since no event loop could be held up."""
    set_log_format(log_format)
    own: FilteringBoundLogger = structlog.wrap_logger(structlog.BytesLogger(sys.stderr.buffer), _processors)
    return own


def set_log_format(log_format: str) -> None:
    is_terminal = bool(sys.stderr) and sys.stderr.isatty()
    is_text = log_format == "text" or (log_format == "auto" and is_terminal)
    _processors[:] = [_stamped, _text_renderer(is_terminal) if is_text else _as_json]


def write_line(level: str, event: str, fields: EventDict) -> None:
    """As `log.info(event, **fields)` and the like, at half the cost. For the line that every request has."""
    line: Any = fields
    line["event"] = event
    for process in _processors:
        line = process(None, level, line)
    log_writer().write(line)


def _stamped(_: object, level: str, fields: EventDict) -> EventDict:
    """msgspec writes the time in RFC 3339 far more quickly than `isoformat` does."""
    fields["level"], fields["time"] = level, msgspec.to_builtins(datetime.now(UTC))
    return fields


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
