"""One upstream's own list of models: fetched page by page, once for all who wait for it, and kept."""

import asyncio
from math import inf
from time import monotonic

import msgspec

from adapters.base import ModelPage
from adapters.errors import GatewayError, upstream_error
from adapters.json_values import Json
from app.observability.log import log
from app.upstream.caller import Caller
from app.upstream.documents import read_document
from app.upstream.upstream import Upstream

KEEP = 300.0
KEEP_FAILURE = 10.0
# Callers wait this long from a fetch's start. The fetch may go on for those who come later.
PATIENCE = 3.0
FETCH_TIMEOUT = 30.0
MAX_PAGES = 50
MAX_NAMES = 20_000
MAX_PAGE_BYTES = 16 * 2**20


class Listing(msgspec.Struct):
    names: list[str] = []
    windows: dict[str, int] = {}
    error: GatewayError | None = None  # Why the names may not be all.


NOT_LISTED = Listing()


class ModelList:
    def __init__(self, upstream: Upstream) -> None:
        self._upstream = upstream
        self._kept: Listing | None = None
        self._fetching: asyncio.Task[None] | None = None
        self._expiry = self._patience_ends = -inf

    @property
    def known(self) -> Listing:
        """The last list that was fetched, with no wait for a new one."""
        return self._kept or NOT_LISTED

    async def get(self, caller: Caller) -> Listing:
        if self._upstream.settings.use_client_key:  # The list depends on the caller's key: do not cache it.
            return await self._fetch(caller, PATIENCE)
        if not self._fetching and monotonic() >= self._expiry:
            self._fetching = asyncio.create_task(self._refresh())
            self._patience_ends = monotonic() + PATIENCE
        if self._fetching and not (self._kept and self._kept.names):  # An old list is served without a wait.
            await asyncio.wait([self._fetching], timeout=self._patience_ends - monotonic())
        return self._kept or Listing(error=_late(PATIENCE))

    async def _refresh(self) -> None:
        try:
            listing = await self._fetch(Caller(), FETCH_TIMEOUT)
        finally:
            self._fetching = None
        if listing.error:
            log.warning("models_unlisted", upstream=self._upstream.name, error=listing.error.label)
            if self._kept and len(self._kept.names) > len(listing.names):
                listing.names, listing.windows = self._kept.names, self._kept.windows
        self._kept, self._expiry = listing, monotonic() + (KEEP_FAILURE if listing.error else KEEP)

    async def _fetch(self, caller: Caller, timeout: float) -> Listing:
        listing, timeout = Listing(), min(timeout, self._upstream.stream.total_timeout)
        try:
            async with asyncio.timeout(timeout):
                await self._read_pages(caller, listing)
        except TimeoutError:
            listing.error = _late(timeout)
        except GatewayError as error:
            listing.error = error.with_traceback(None)
        return listing

    async def _read_pages(self, caller: Caller, listing: Listing) -> None:
        cursor, names = None, listing.names
        for _ in range(MAX_PAGES):
            if not (request := self._upstream.adapter.models_request(cursor)):
                return
            reply = await self._upstream.send(request, caller)
            page = await read_document(reply, MAX_PAGE_BYTES, self._page)
            names += filter(None, reply.secrets.certain.redact_within(page.names))
            listing.windows |= page.windows
            if len(names) > MAX_NAMES:
                del names[MAX_NAMES:]
                break
            if not (cursor := page.next_cursor):
                return
        message = f"its list is longer than {MAX_PAGES} pages or {MAX_NAMES} models"
        raise upstream_error("upstream_response_too_large", message)

    def _page(self, payload: Json) -> ModelPage:
        """Adapters take a vendor's types on trust, so they are checked here."""
        return msgspec.convert(msgspec.to_builtins(self._upstream.adapter.read_models(payload)), ModelPage)


def _late(seconds: float) -> GatewayError:
    return upstream_error("upstream_total_timeout", f"its list took longer than {seconds:g} s", status=504)
