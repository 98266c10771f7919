"""Keys: who has one, and the forms that issue and change them."""

from time import time

from starlette.requests import Request
from starlette.responses import Response

from app.admin.console.pages import render
from app.admin.context import Admin
from app.admin.query import Query
from app.keys.fields import STATES
from app.settings.root import DEMO, Settings

PAGE = 50


async def listing(admin: Admin, request: Request) -> Response:
    query = Query(request)
    filters = query.text("client"), query.text("search").strip(), query.choice("state", STATES)
    keys, cursor = await admin.issuer.search(PAGE, query.after, *filters)
    return await render(
        "keys.html",
        rows=list(zip(await admin.issuer.show(keys), (key.state(time()) for key in keys), strict=True)),
        filters=query.texts(("client", "search", "state")),
        cursor=cursor,
        is_first_page=not query.after,
        total=len(admin.keyring),
        clients=admin.settings.clients,
    )


async def new(admin: Admin, request: Request) -> Response:
    settings = admin.settings
    chosen = Query(request).text("client")
    return await render(
        "new_key.html", clients=settings.clients, chosen=chosen, models=_model_names(settings)
    )


async def one(admin: Admin, request: Request) -> Response:
    key = (await admin.issuer.get(request.path_params["id"])).key
    [fields] = await admin.issuer.show([key])
    return await render("key.html", key=fields, state=key.state(time()), clients=admin.settings.clients)


def _model_names(settings: Settings) -> dict[str, str]:
    """For each client, a name to put in the lines that come with a new key."""
    aliases = [name for name in settings.aliases if "*" not in name]
    other = f"{DEMO}/text" if settings.has_demo else f"{next(iter(settings.upstreams))}/MODEL"
    return {
        name: next((model.replace("*", "MODEL") for model in client.models or aliases if model != "*"), other)
        for name, client in settings.clients.items()
    }
