"""One worker's server, and its shutdown."""

import asyncio
import os
import socket
from collections.abc import Callable
from functools import partial

import uvicorn
from starlette.types import ASGIApp

from app.observability.log import log
from app.server.http.protocol import Protocol
from app.server.http.uvicorn_internals import BaseServer
from app.settings.server import ServerSettings

BACKLOG = 4096
# Longer than the idle time of SDKs (5 s) and of load balancers (often 60 s), so that they close first.
KEEP_ALIVE = 75
# Once the shutdown's time is up, open answers get this long to send their errors.
LAST_FRAMES = 1.0


class LeanProtocol(Protocol):
    """An empty subclass, which saves 800 bytes for each connection.

    From 3.13 on, Python keeps room in an instance's dict for each attribute that the methods of its own class
    set, even for a slot. This class has no methods, so no such room is kept.
    """

    __slots__ = ()


class Server(BaseServer):
    def __init__(self, app: ASGIApp, limits: Callable[[], ServerSettings]) -> None:
        """`limits` gives the settings of the moment, which a reload may change."""
        config = uvicorn.Config(
            app,
            loop="uvloop",
            http=partial(LeanProtocol, limits),  # type: ignore[arg-type]
            ws="none",
            interface="asgi3",
            lifespan="on",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            backlog=BACKLOG,
            timeout_keep_alive=KEEP_ALIVE,
        )
        super().__init__(config)
        self._limits = limits
        self._supervisor = os.getpid() if limits().workers > 1 else None  # Workers are forked from here.

    async def on_tick(self, counter: int) -> bool:
        self.should_exit |= self._supervisor is not None and os.getppid() != self._supervisor
        return await super().on_tick(counter)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        log.info("shutting_down", open_requests=len(self.request_tasks))
        self.config.timeout_lame_duck = self._limits().shutdown_delay  # type: ignore[assignment]
        await super().shutdown(sockets)

    async def drain(self) -> None:
        await self._until_quiet(self._limits().shutdown_timeout, lambda: self.force_exit)
        for task in self.request_tasks:
            task.cancel()  # Each then ends its answer with an error.
        await self._until_quiet(LAST_FRAMES)
        for transport in self.transports:
            transport.abort()
        await self._until_quiet(LAST_FRAMES)

    async def _until_quiet(self, seconds: float, give_up: Callable[[], bool] = lambda: False) -> None:
        loop = asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while (self.request_tasks or self.transports) and loop.time() < deadline and not give_up():
            await asyncio.sleep(0.05)
