"""Renders the templates, and serves the files that they load."""

import hashlib
from functools import cache
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from adapters.errors import GatewayError
from app.admin.access import COOKIE
from app.admin.console import formats
from app.admin.console.outcomes import outcome_named
from app.admin.context import Admin
from app.offload import offload

FOLDER = Path(__file__).parent
STATIC_TYPES = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}


@cache
def _static(name: str) -> bytes:
    return (FOLDER / "static" / name).read_bytes()


@cache
def _static_address(name: str) -> str:
    """The address holds a hash of the file, so a browser may cache it."""
    return f"/admin/static/{name}?{hashlib.sha256(_static(name)).hexdigest()[:10]}"


def address(path: str, *queries: dict[str, object], **changes: object) -> str:
    """Of a view. Later parameters replace earlier ones, and empty ones are left out."""
    query = {name: value for each in (*queries, changes) for name, value in each.items()}
    text = urlencode({name: value for name, value in query.items() if value})
    return f"/admin/{path}{'?' if text else ''}{text}"


_templates = Environment(
    loader=FileSystemLoader(FOLDER / "templates"),
    autoescape=True,
    undefined=StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"static": _static_address, "address": address, "outcome_named": outcome_named}
_templates.globals["options"] = lambda names: [(name, name) for name in names]
_templates.filters |= formats.FILTERS


async def render(template: str, status: int = 200, /, **values: object) -> Response:
    """In a thread, so that open streams need not wait for a long table."""
    return HTMLResponse(await offload(lambda: _templates.get_template(template).render(values)), status)


async def error_page(request: Request, error: GatewayError) -> Response:
    """Signing in happens at the address that was asked for, so a link leads where it should."""
    if error.status in (401, 429):
        notice = error.message if error.status == 429 or COOKIE in request.cookies else ""
        response = await render("sign_in.html", error.status, notice=notice)
    else:
        view = request.scope["path"].removeprefix("/admin/").partition("/")[0]
        response = await render("error.html", error.status, error=error, view=view)
    response.headers.update(error.headers)
    return response


async def static_file(admin: Admin, request: Request) -> Response:
    if (name := request.path_params["name"]) not in STATIC_TYPES:
        raise GatewayError(404, "unknown_url", "There is no such file.")
    # During an upgrade, a page from one replica may ask another for a file that it does not have yet.
    is_current = _static_address(name).endswith(f"?{request.scope['query_string'].decode('latin-1')}")
    headers = {"cache-control": "max-age=86400"} if is_current else {}
    return Response(_static(name), headers=headers, media_type=STATIC_TYPES[name])


async def to_first_page(admin: Admin, request: Request) -> Response:
    return RedirectResponse("/admin/")
