"""What the admin API and the console work with, under one snapshot of the settings."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from app.admin.access import AdminAccess
from app.admin.slow_reads import SlowReads
from app.history.journal import Journal
from app.keys.issuer import Issuer
from app.keys.ring import Keyring
from app.settings.root import Settings
from app.store.base import Store


@dataclass(frozen=True)
class Admin:
    settings: Settings
    access: AdminAccess
    store: Store
    keyring: Keyring
    issuer: Issuer
    journal: Journal
    reads: SlowReads = field(default_factory=SlowReads)


class AdminRoute(NamedTuple):
    verb: str
    path: str
    handler: Callable[[Admin, Request], Awaitable[Response]]
    is_open: bool = False  # It needs neither the admin key nor the cookie, or checks for itself.
