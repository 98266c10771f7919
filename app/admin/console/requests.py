"""Requests: the latest ones, and one of them attempt by attempt."""

from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from adapters.errors import GatewayError
from adapters.json_values import Json
from app.admin.console.pages import render
from app.admin.console.story import story_of, title_of
from app.admin.context import Admin
from app.admin.query import Query
from app.history import entries
from app.settings.root import DEMO

PAGE = 50
PURPOSES = {
    "first": "First attempt",
    "retry": "Retry",
    "hedge": "Hedge",
    "mend": "Mended request",
    "continuation": "Continuation",
}


class Lane(NamedTuple):
    """An attempt on the time line. Places are percentages of the request's duration."""

    attempt: Json
    purpose: str
    start: float
    output: float  # Where the wait ends.
    end: float


async def latest(admin: Admin, request: Request) -> Response:
    query = Query(request)
    filters = query.texts(entries.FILTERS)
    if "request_id" in filters:
        filters["request_id"] = filters["request_id"].strip()
    failed = query.flag("failed")
    lines, cursor = await entries.find(admin.store, filters, failed, PAGE, query.after)
    if len(lines) == 1 and "request_id" in filters:
        return RedirectResponse(f"/admin/requests/{lines[0]['request_id']}", 303)
    return await render(
        "requests.html",
        rows=[(line, *title_of(line)) for line in lines],
        filters=filters | query.texts(["failed"]),
        cursor=cursor,
        is_first_page=not query.after,
        settings=admin.settings,
        upstreams=[*admin.settings.upstreams, *[DEMO] * admin.settings.has_demo],
    )


async def one(admin: Admin, request: Request) -> Response:
    if not (line := await entries.with_id(admin.store, request.path_params["id"])):
        message = (
            f"The history has no such request. It holds the latest {admin.settings.history:,}, each from a "
            "moment after its end. Look for an older one in the log."
        )
        raise GatewayError(404, "request_not_found", message)
    return await render("request.html", line=line, story=story_of(line), lanes=_lanes(line))


def _lanes(line: Json) -> list[Lane]:
    def place(seconds: float) -> float:
        return round(min(100, 100 * seconds / max(line["duration"], 0.001)), 2)

    lanes: list[Lane] = []
    for attempt in sorted(line.get("attempt_log", ()), key=lambda attempt: attempt["started"]):
        start, purpose = attempt["started"], PURPOSES.get(attempt["purpose"], attempt["purpose"])
        if purpose == "Retry" and _target(attempt) not in (_target(lane.attempt) for lane in lanes):
            purpose = "Fallback"
        wait = attempt.get("first_output", attempt["seconds"])
        lanes.append(
            Lane(attempt, purpose, place(start), place(start + wait), place(start + attempt["seconds"]))
        )
    return lanes


def _target(attempt: Json) -> tuple[str, str | None]:
    return attempt["upstream"], attempt.get("model")
