"""What only a worker knows of itself. It tells the store, so that any replica's console shows them all."""

import os
from functools import cache
from importlib.metadata import version
from socket import gethostname
from time import monotonic, time

from msgspec import Struct, json

from adapters.json_values import without_surrogates
from app.history.traffic import MAX_NAME, MAX_TARGETS
from app.routing.health import Health
from app.store import history
from app.store.base import Store


class Rest(Struct):
    target: str
    reason: str  # The outcome that sent it to rest.
    until: float


class Reload(Struct):
    at: float
    error: str | None = None
    needs_restart: list[str] = []


class Status(Struct):
    """Times are seconds since 1970."""

    host: str
    pid: int
    version: str
    started: float
    open_requests: int
    resting: list[Rest] = []
    reload: Reload | None = None


def status_of(started: float, open_requests: int, health: Health, reload: Reload | None) -> Status:
    now, wall_now = monotonic(), time()
    # A target may have several rests, for other operations or callers' own vendor keys. One stands for all.
    rests = {f"{rest.upstream}/{rest.model}"[:MAX_NAME]: rest for rest in health.resting(now)}
    resting = [
        Rest(without_surrogates(name), rest.cause, wall_now + rest.ends - now) for name, rest in rests.items()
    ]
    return Status(
        gethostname(), os.getpid(), _version(), started, open_requests, resting[-MAX_TARGETS:], reload
    )


@cache
def _version() -> str:
    return version("ssegate")


async def all_workers(store: Store) -> list[Status]:
    return [json.decode(status, type=Status) for status in await history.statuses(store)]
