"""Who may use /admin, and the settings for that."""

import pytest
from starlette.requests import Request
from starlette.responses import Response

from adapters.errors import GatewayError
from app.admin import access, throttle
from app.admin.access import COOKIE, AdminAccess
from app.admin.application import ROUTES
from app.admin.throttle import MAX_GUESSES, MAX_SOURCES, Throttle
from app.settings.base import SettingsError
from app.settings.load import validated
from tests.server.wire import ask, bearer, events
from tests.support.admin import ADMIN_KEY, AS_ADMIN, issue, listed
from tests.support.gateway import wait_for

NEIGHBOUR = {"origin": "http://wiki.example", "sec-fetch-site": "same-site"}


def request(headers, method="GET", address="192.0.2.1"):
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    return Request({"type": "http", "method": method, "headers": raw, "client": (address, 1)})


def status(guard, *given, **named):
    try:
        guard.admit(request(*given, **named))
    except GatewayError as error:
        return error.status
    return 200


def guard_with(key=ADMIN_KEY):
    return AdminAccess(key, Throttle())


def set_cookie(guard, headers=None):
    guard.begin_session(request(headers or {}), response := Response())
    return response.headers["set-cookie"]


def session(guard):
    return {"cookie": set_cookie(guard).partition(";")[0]}


def test_only_the_admin_key_opens_any_route_and_it_opens_nothing_else(gateway):
    closed = [route for _, route in ROUTES if not route.is_open or route.path.endswith("sign-in")]
    for headers in ({}, bearer(issue(gateway, "curious")["key"]), bearer("key-in-the-settings")):
        statuses = {
            gateway.http.request(route.verb, route.path, headers=headers).status_code for route in closed
        }
        assert statuses == {401}
    assert ask(gateway, "a/m", AS_ADMIN).status_code == 401


def test_the_cookie_stands_for_the_key_but_not_for_other_sites_or_to_renew_itself(gateway):
    http, fields = gateway.http, {"client": "team", "name": "by cookie"}
    cookie = http.post("/admin/api/sign-in", headers=AS_ADMIN).headers["set-cookie"]
    assert {"HttpOnly", "Path=/admin", "SameSite=lax"} <= set(cookie.split("; ")) and ADMIN_KEY not in cookie
    assert http.post("/admin/api/keys", json=fields, headers=NEIGHBOUR).status_code == 403
    assert not listed(gateway, "keys", search="by cookie")
    assert "access-control-allow-origin" not in http.get("/admin/api/keys", headers=NEIGHBOUR).headers
    own = {"sec-fetch-site": "same-origin"}
    assert http.post("/admin/api/keys", json=fields, headers=own).status_code == 201
    assert wait_for(lambda: [e["via"] for e in events(gateway, "admin") if e["key"] == "by cookie"]) == [
        "console"
    ]
    assert http.post("/admin/api/sign-in", headers=own).status_code == 401
    assert http.post("/admin/api/sign-out", headers=NEIGHBOUR).status_code == 403
    http.post("/admin/api/sign-out", headers=own)
    assert http.get("/admin/api/keys").status_code == 401


@pytest.mark.parametrize(
    ("headers", "wanted"),
    [
        ({"origin": "http://gateway:8080", "host": "gateway:8080"}, 200),
        ({"origin": "http://gateway", "host": "10.0.0.1", "x-forwarded-host": "gateway"}, 200),
        ({"origin": "http://gateway:3000", "host": "gateway:8080"}, 403),
        ({"origin": "null", "host": ""}, 403),
        ({"host": "gateway"}, 403),
    ],
)
def test_over_plain_http_the_origin_must_be_the_host(headers, wanted):
    guard = guard_with()
    assert {status(guard, session(guard) | headers, verb) for verb in ("POST", "PATCH", "DELETE")} == {wanted}


def test_a_session_holds_on_any_replica_until_its_end_or_a_new_key(monkeypatch):
    cookie = session(guard := guard_with())
    assert (status(guard_with(), cookie), status(guard_with("another-admin-key"), cookie)) == (200, 401)
    assert status(guard, {"cookie": cookie["cookie"].replace("=", "=1")}) == 401
    assert [
        status(guard, {"cookie": f"{COOKIE}={odd}"}) for odd in ("", "é.é", "9" * 9999, "9999999999.é")
    ] == [401] * 4
    later = access.time() + access.SESSION + 1
    monkeypatch.setattr(access, "time", lambda: later)
    assert status(guard, cookie) == 401


def test_the_cookie_is_secure_where_the_page_is():
    schemes = [{"origin": "https://gateway"}, {"x-forwarded-proto": "https"}, {"origin": "http://gateway"}]
    assert ["Secure" in set_cookie(guard_with(), headers) for headers in schemes] == [True, True, False]


@pytest.mark.parametrize("guess", [bearer, lambda key: session(guard_with(key))], ids=["key", "cookie"])
def test_after_a_few_guesses_not_even_the_right_one_shows(guess, monkeypatch):
    signed_in = session(guard := guard_with())
    assert [status(guard, guess(f"guess {number}")) for number in range(MAX_GUESSES)] == [401] * MAX_GUESSES
    assert status(guard, guess(ADMIN_KEY)) == 429
    assert status(guard, signed_in) == status(guard, AS_ADMIN, address="192.0.2.2") == 200
    later = throttle.monotonic() + throttle.WINDOW
    monkeypatch.setattr(throttle, "monotonic", lambda: later)
    assert status(guard, AS_ADMIN) == 200


def test_no_one_can_lock_out_the_owner_of_a_long_key():
    guard = guard_with(key := "0123456789abcdef" * 2)
    statuses = [status(guard, bearer(f"guess {number}")) for number in range(MAX_GUESSES + 1)]
    assert statuses == [401] * MAX_GUESSES + [429]
    assert status(guard, bearer(key)) == status(guard, session(guard_with(key))) == 200
    assert status(guard, session(guard_with("another guess"))) == 429


def test_a_script_with_the_old_key_locks_no_one_out():
    guard = guard_with()
    assert {status(guard, bearer("the old key")) for _ in range(3 * MAX_GUESSES)} == {401}
    assert status(guard, AS_ADMIN) == 200


@pytest.mark.parametrize(
    ("address", "most"),
    [("2001:db8::{:x}", 0), ("2001:db8:{:x}::1", MAX_SOURCES), ("::ffff:192.0.2.{}", MAX_SOURCES)],
)
def test_many_addresses_do_not_make_many_guesses(address, most):
    guard = guard_with()
    statuses = [status(guard, bearer(f"guess {n}"), address=address.format(n)) for n in range(200)]
    assert statuses.count(401) == most + MAX_GUESSES


@pytest.mark.parametrize(
    ("server", "store", "words"),
    [
        ({"admin_key": ADMIN_KEY}, None, "Add a [store]"),
        ({"admin_key": "short"}, True, "at least 16 characters"),
        ({"admin_key": ADMIN_KEY, "admin_key_env": "ADMIN"}, True, "only one of"),
        ({"admin_key_env": "ADMIN"}, True, "ADMIN, which is not set"),
        ({"admin_key": ADMIN_KEY, "client_keys": [ADMIN_KEY]}, True, "Give it its own"),
    ],
)
def test_a_wrong_admin_key_in_the_settings_is_explained(server, store, words, tmp_path, clean_environment):
    with pytest.raises(SettingsError) as refused:
        validated({"server": server, "store": store and {"path": tmp_path / "db"}})
    assert words in str(refused.value) and ADMIN_KEY not in str(refused.value)


def test_the_admin_key_may_be_in_a_file_as_editors_save_it(tmp_path, clean_environment):
    (tmp_path / "key").write_text(f"\ufeff# The console\r\n{ADMIN_KEY} \r\n\r\n", newline="")
    settings = validated({"server": {"admin_key_file": tmp_path / "key"}, "store": {"path": tmp_path / "db"}})
    assert (settings.server.admin_key.get_secret_value(), settings.history) == (ADMIN_KEY, 10_000)


def test_without_a_store_a_client_still_needs_a_key(clean_environment):
    with pytest.raises(SettingsError, match=r"clients\.team: it has no key"):
        validated({"clients": {"team": {}}})
