"""Renews credentials with a cloud's own library, which blocks."""

import asyncio
from collections.abc import Callable

from adapters.errors import UpstreamError


class Renewal:
    """Runs `renew` in a thread, and once for all the requests that wait for it."""

    def __init__(self, renew: Callable[[], None], explain: Callable[[Exception], UpstreamError]) -> None:
        """`explain` must not quote a library's message, which may hold a token server's whole reply."""
        self._renew = renew
        self._explain = explain
        self._task: asyncio.Task[Exception | None] | None = None

    async def run(self, must_wait: bool) -> None:
        """Credentials that have minutes left serve until the new ones are in, so no one waits for those."""
        if not self._task or self._task.done():
            self._task = asyncio.create_task(asyncio.to_thread(self._attempt))
        if must_wait and (failure := await asyncio.shield(self._task)):
            raise self._explain(failure)  # A new error for each request, since the relay adds to its message.

    def _attempt(self) -> Exception | None:
        try:
            self._renew()
        except Exception as error:  # A broken file, program or reply raises all kinds.
            return error
        return None
