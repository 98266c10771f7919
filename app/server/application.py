"""The ASGI application. A request is served whole under the settings that held when it came."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager

import httpx
from starlette.routing import Router
from starlette.types import Receive, Scope, Send

from app.server.admin import with_admin
from app.server.routes import create_router
from app.server.worker import Worker
from app.settings.root import Settings


class Gateway:
    def __init__(
        self,
        settings: Settings,
        is_ready: Callable[[], bool] = lambda: True,
        transport: httpx.AsyncBaseTransport | None = None,
    ) -> None:
        """Upstreams are reached through `transport`, which is the gateway's own unless one is given."""
        self.worker = Worker(settings, transport)
        self.background: list[Callable[[], Coroutine[None, None, None]]] = []  # These run in each worker.
        self._is_ready = is_ready
        self._lifespan = Router(lifespan=self._run_background)
        self.apply(settings)

    def apply(self, settings: Settings) -> None:
        """If this raises, nothing has changed."""
        self._router = with_admin(create_router(settings, self.worker, self._is_ready), settings, self.worker)
        self.worker.apply(settings)
        self.settings = settings

    def __call__(self, scope: Scope, receive: Receive, send: Send) -> Awaitable[None]:
        return (self._router if scope["type"] == "http" else self._lifespan)(scope, receive, send)

    @asynccontextmanager
    async def _run_background(self, _: object) -> AsyncIterator[None]:
        async with self.worker.transport, self.worker.cleanup:
            if self.settings.resume.keep:  # Answers expire, whether or not a request comes.
                self.worker.archive.start()
            if self.settings.store:  # A killed worker's requests are charged, whether or not a request comes.
                self.worker.ledger.start()
            if self.settings.conversations.keep:
                self.worker.conversations.start()
            background = list(self.background)
            if self.settings.store:
                await self.worker.read_keys()  # A request with an issued key gets a 503 until they are read.
                background += [self.worker.follow_keys, self.worker.save_history]
            tasks = [asyncio.create_task(work()) for work in background]
            yield
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
