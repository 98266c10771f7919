"""The admin API. `openapi` describes it."""

from collections.abc import Awaitable, Mapping, Sequence

from starlette.requests import Request
from starlette.responses import Response
from structlog.typing import FilteringBoundLogger as Logger

from adapters.json_values import encode
from app.accounting import periods, reports
from app.admin import openapi
from app.admin.access import address_of, bearer_of, end_session, refuse_other_sites
from app.admin.context import Admin, AdminRoute
from app.admin.query import Query, json_body, usage_cursor
from app.history import entries
from app.keys.fields import STATES
from app.observability.log import log
from app.offload import offload
from app.store.counts.model import Row, Stretch
from app.store.keys.model import Key

PAGING = ("limit", "after")
ROWS_READ = 10_000  # Of usage, at once. Several pages share such a stretch, since a read may be slow.


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(encode(content), status, headers, "application/json")


def _page(rows: Sequence[object], cursor: int | str | None) -> Response:
    return json_response({"data": rows, "next": cursor and str(cursor)})


async def issue_key(admin: Admin, request: Request) -> Response:
    given = await json_body(request, admin.settings.server.request_timeout)
    key, secret = await admin.issuer.issue(given, _log_for(request))
    await admin.keyring.poll()  # So that it works at once, at least here.
    return json_response(await admin.issuer.show_new(key, secret), 201)


async def list_keys(admin: Admin, request: Request) -> Response:
    query = Query(request, "client", "search", "state", *PAGING)
    filters = query.text("client"), query.text("search"), query.choice("state", STATES)
    keys, cursor = await admin.issuer.search(query.limit, query.after, *filters)
    return _page(await admin.issuer.show(keys), cursor)


async def get_key(admin: Admin, request: Request) -> Response:
    return await _one_key(admin, (await admin.issuer.get(request.path_params["id"])).key)


async def change_key(admin: Admin, request: Request) -> Response:
    given = await json_body(request, admin.settings.server.request_timeout)
    key = await admin.issuer.change(request.path_params["id"], given, _log_for(request))
    await admin.keyring.poll()
    return await _one_key(admin, key)


async def revoke_key(admin: Admin, request: Request) -> Response:
    key = await admin.issuer.revoke(request.path_params["id"], _log_for(request))
    await admin.keyring.poll()
    return await _one_key(admin, key)


async def _one_key(admin: Admin, key: Key) -> Response:
    return json_response((await admin.issuer.show([key]))[0])


def _log_for(request: Request) -> Logger:
    bound: Logger = log.bind(via="api" if bearer_of(request) else "console", address=address_of(request))
    return bound


async def list_usage(admin: Admin, request: Request) -> Response:
    query = Query(request, "period", "by", *PAGING)
    period = query.parsed("period", periods.parse, "month")
    by = query.parsed("by", reports.parse_grouping, ",".join(reports.DEFAULT_GROUPING))
    (start, after), limit = query.usage_after(len(by)), query.limit

    def read() -> Awaitable[list[Row]]:
        stretch = Stretch(start, ROWS_READ)
        return admin.reads.get(
            (period, by, start), lambda: reports.stored_rows(admin.store, period, by, stretch)
        )

    stored = await read()
    if len(stored) == ROWS_READ and sum(labels > after for labels, _ in stored) <= limit:
        start = after  # This page reaches the end of the stretch, so the next one begins.
        stored = await read()
    rows, last = await offload(reports.page, stored, period, by, after, limit)
    return _page(rows, usage_cursor(start, last) if last else None)


async def list_requests(admin: Admin, request: Request) -> Response:
    query = Query(request, *entries.FILTERS, "failed", *PAGING)
    search = query.texts(entries.FILTERS), query.flag("failed"), query.limit, query.after
    return _page(*await entries.find(admin.store, *search))


async def sign_in(admin: Admin, request: Request) -> Response:
    admin.access.admit_with_key(request)  # With the cookie alone, a session could renew itself for ever.
    admin.access.begin_session(request, response := Response(status_code=204))
    log.info("admin_signed_in", address=address_of(request))
    return response


async def sign_out(admin: Admin, request: Request) -> Response:
    refuse_other_sites(request)
    end_session(response := Response(status_code=204))
    return response


async def describe(admin: Admin, request: Request) -> Response:
    return json_response(openapi.description())


ROUTES = [
    AdminRoute("POST", "/admin/api/keys", issue_key),
    AdminRoute("GET", "/admin/api/keys", list_keys),
    AdminRoute("GET", "/admin/api/keys/{id}", get_key),
    AdminRoute("PATCH", "/admin/api/keys/{id}", change_key),
    AdminRoute("DELETE", "/admin/api/keys/{id}", revoke_key),
    AdminRoute("GET", "/admin/api/usage", list_usage),
    AdminRoute("GET", "/admin/api/requests", list_requests),
    AdminRoute("POST", "/admin/api/sign-in", sign_in, is_open=True),
    AdminRoute("POST", "/admin/api/sign-out", sign_out, is_open=True),
    AdminRoute("GET", "/admin/api/openapi.json", describe),
]
