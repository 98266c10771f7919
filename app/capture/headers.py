"""Which of a reply's headers a capture may hold."""

from collections.abc import Mapping

from app.upstream.reply import PRINTABLE, RATE_LIMIT, REQUEST_IDS

# These say how the body travelled, and nothing of whose it is.
OF_THE_BODY = ("content-type", "content-encoding", "content-length", "transfer-encoding", "cache-control")
OF_THE_WAY = ("server", "via", "age", "x-cache", "x-accel-buffering", *REQUEST_IDS)


def safe_headers(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in headers.items()
        if (name in OF_THE_BODY or name in OF_THE_WAY or RATE_LIMIT.fullmatch(name))
        and PRINTABLE.fullmatch(value)
    }
