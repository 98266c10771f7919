"""The limit on open files: raised at the start, and watched from then on."""

import asyncio
import resource
from contextlib import suppress

from app.observability.log import log
from app.upstream.transport.dialer import is_out_of_files

SPARE_FILES = 256
CHECK_INTERVAL = 0.25
WARNING_INTERVAL = 60
ADVICE = "Raise the limit (ulimit -Hn), or lower server.max_open_requests."


def raise_open_file_limit(open_requests: int) -> None:
    needed = 2 * open_requests + SPARE_FILES  # A socket to the client and one to the upstream.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        wanted = max(soft, 2 * needed) if hard == resource.RLIM_INFINITY else hard
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        soft = wanted
    if 0 <= soft < needed:
        log.warning("open_file_limit_too_low", limit=soft, needed=needed, advice=ADVICE)


async def watch_open_files() -> None:
    """With no descriptor left, uvloop closes each new connection and tells no one, so we look ourselves."""
    while True:
        await asyncio.sleep(CHECK_INTERVAL)
        if is_out_of_files():
            limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
            log.error("out_of_open_files", limit=limit, advice=ADVICE)
            await asyncio.sleep(WARNING_INTERVAL)
