"""A gateway with an admin key, and what its operator does."""

import httpx

from tests.server.wire import bearer
from tests.support.gateway import Gateway, wait_for

ADMIN_KEY = "the-admin-key-of-the-tests"
AS_ADMIN = bearer(ADMIN_KEY)
STORE = '[store]\npath = "ssegate.db"\n'


def with_admin(tables="", store=STORE, server="", env=None):
    return Gateway(f'[server]\nadmin_key = "{ADMIN_KEY}"\n{server}\n{tables}\n{store}', env)


def admin(gateway, verb, path, body=None, **query):
    return gateway.http.request(verb, f"/admin/api/{path}", json=body, params=query, headers=AS_ADMIN)


def issue(gateway, name, client="team", **fields):
    response = admin(gateway, "POST", "keys", {"client": client, "name": name, **fields})
    assert response.status_code == 201, response.text
    return response.json()


def listed(gateway, path, **query):
    """The rows of all pages."""
    page = admin(gateway, "GET", path, **query).raise_for_status().json()
    return page["data"] + (listed(gateway, path, **query | {"after": page["next"]}) if page["next"] else [])


def in_history(gateway, response):
    return wait_for(lambda: listed(gateway, "requests", request_id=response.headers["x-request-id"]))[0]


def check_console_is_served(http: httpx.Client):
    """For an installed package, whose templates and files must all have come along."""
    for view in ("", "spend", "requests", "keys", "keys/new", "static/console.css", "static/console.js"):
        response = http.get(f"/admin/{view}", headers=AS_ADMIN)
        assert response.status_code == 200 and len(response.content) > 500, view
    assert "Sign in" in http.get("/admin/", headers={"authorization": ""}).text
