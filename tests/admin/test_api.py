"""The admin API and the keys that it issues, on a running gateway."""

import json
import re
import signal

import pytest

from app.admin import api
from app.keys.ring import digest_of
from tests.server.wire import ask, bearer, events, is_whole, refusal
from tests.support.admin import ADMIN_KEY, AS_ADMIN, admin, in_history, issue, listed, with_admin
from tests.support.gateway import Gateway, wait_for
from tests.support.stores import shared_place  # noqa: F401


def ask_with(gateway, key, model="a/m"):
    return ask(gateway, model, bearer(key["key"]))


def test_a_key_works_at_once_and_its_request_is_in_the_history_as_it_was_logged(gateway):
    key = issue(gateway, "Büro <a@example.com>")
    response = ask_with(gateway, key)
    assert is_whole(response.text)
    line = in_history(gateway, response)
    assert (line["client"], line["key"]) == ("team", key["name"])
    assert line == gateway.log_line(line["request_id"])
    assert (
        wait_for(lambda: admin(gateway, "GET", f"keys/{key['id']}").json()["spent_usd"]) == line["cost_usd"]
    )
    rows = listed(gateway, "usage", by="key", limit=1)
    assert [row["spent_usd"] for row in rows if row["key"] == key["name"]] == [line["cost_usd"]]


def test_a_secret_is_shown_once_and_kept_nowhere(gateway):
    key = issue(gateway, "discreet")
    in_history(gateway, ask_with(gateway, key))
    not_found = admin(gateway, "DELETE", f"keys/{key['key']}")
    shown = json.dumps([listed(gateway, "keys"), listed(gateway, "requests")]) + gateway.log + not_found.text
    assert key["key"] not in shown and digest_of(key["key"]) not in shown
    assert not any(key["key"].encode() in file.read_bytes() for file in gateway.folder.glob("ssegate.db*"))


def test_a_key_that_has_ended_says_how_and_is_named_in_the_log(gateway):
    key = issue(gateway, "visitor", expires_at="2020-01-01T02:00:00+02:00")
    expired = ask_with(gateway, key)
    assert refusal(expired) == (401, "invalid_api_key") and "expired at 2020-01-01T00:00:00Z" in expired.text
    assert gateway.log_line(expired.headers["x-request-id"])["key"] == "visitor"
    admin(gateway, "PATCH", f"keys/{key['id']}", {"expires_at": None})
    assert ask_with(gateway, key).status_code == 200
    for _ in range(2):
        assert admin(gateway, "DELETE", f"keys/{key['id']}").json()["revoked"] is True
    assert "was revoked" in ask_with(gateway, key).text
    assert refusal(admin(gateway, "PATCH", f"keys/{key['id']}", {})) == (409, "key_revoked")

    def actions():
        return [line["action"] for line in events(gateway, "admin") if line["key_id"] == key["id"]]

    assert ask_with(gateway, issue(gateway, "visitor")).status_code == 200
    wait_for(lambda: [line["key"] for line in events(gateway, "admin")].count("visitor") == 4)
    assert actions() == ["issued", "changed", "revoked"]


def test_a_change_leaves_the_other_terms_alone_and_null_removes_one(gateway):
    terms = {
        "budget_usd": 0,
        "budget_period": "week",
        "models": [],
        "expires_at": "2099-01-01T00:00:00.250000Z",
    }
    key = issue(gateway, "changing", **terms)
    changed = admin(gateway, "PATCH", f"keys/{key['id']}", {"requests_per_minute": 3}).json()
    assert changed.items() >= (terms | {"requests_per_minute": 3}).items()
    cleared = admin(gateway, "PATCH", f"keys/{key['id']}", dict.fromkeys(terms)).json()
    assert [cleared[name] for name in (*terms, "requests_per_minute")] == [None, "month", None, None, 3]
    assert "cannot be changed" in admin(gateway, "PATCH", f"keys/{key['id']}", {"client": "bound"}).text


def test_a_key_has_limits_of_its_own(gateway):
    key = issue(gateway, "limited", requests_per_minute=1)
    assert [ask_with(gateway, key).status_code for _ in range(2)] == [200, 429]
    assert ask_with(gateway, issue(gateway, "beside it")).status_code == 200


@pytest.mark.parametrize(
    ("models", "allowed"), [(None, "a/m a/n"), (["a/m", "b/m"], "a/m"), (["*"], "a/m a/n"), ([], "")]
)
def test_a_key_narrows_its_clients_models_and_never_widens_them(gateway, models, allowed):
    key = issue(gateway, f"picky {models}", "bound", models=models)
    assert [
        m for m in ("a/m", "a/n", "b/m") if ask_with(gateway, key, m).status_code != 403
    ] == allowed.split()


def test_a_key_is_brought_over_by_its_digest_unless_the_gateway_has_it(gateway):
    assert "key" not in issue(gateway, "old hand", digest=digest_of("sk-elsewhere").upper())
    assert ask_with(gateway, {"key": "sk-elsewhere"}).status_code == 200
    for secret in ("sk-elsewhere", "key-in-the-settings", ADMIN_KEY):
        fields = {"client": "team", "name": "again", "digest": digest_of(secret)}
        assert refusal(admin(gateway, "POST", "keys", fields)) == (409, "digest_in_use")


def test_no_key_of_the_gateway_goes_upstream_as_a_vendors(gateway, upstream):
    key = issue(gateway, "careless")
    for own in (key["key"], ADMIN_KEY):
        response = ask(gateway, "own/m", bearer(key["key"]) | {"x-ssegate-vendor-key": own})
        assert refusal(response)[1] == "missing_vendor_key"
    assert not upstream.requests


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"client": "teem"}, "Did you mean `team`?"),
        ({"name": ""}, "at least 1 character"),
        ({"name": "x" * 129}, "at most 128"),
        ({"name": None}, "required"),
        ({"budget": 5}, "Did you mean `budget_usd`?"),
        ({"budget_usd": -1}, "greater than or equal to 0"),
        ({"budget_usd": "5"}, "valid number"),
        ({"requests_per_minute": True}, "valid integer"),
        ({"models": "a/m"}, "valid list"),
        ({"expires_at": 1900000000}, "with its zone"),
        ({"expires_at": "2030-01-01T00:00:00"}, "with its zone"),
        ({"expires_at": "2030-02-30T00:00:00Z"}, "with its zone"),
        ({"expires_at": "9999-12-31T23:00:00-05:00"}, "with its zone"),
        ({"digest": "sk-a-secret"}, "64 hex digits"),
    ],
)
def test_a_wrong_field_is_named(gateway, fields, words):
    response = admin(gateway, "POST", "keys", {"client": "team", "name": "wrong"} | fields)
    error = response.json()["error"]
    assert (response.status_code, [error["param"]]) == (400, list(fields)) and words in error["message"]


@pytest.mark.parametrize(
    ("body", "status"),
    [(b"", 400), (b"[]", 400), (b"[" * 9999, 400), (b" " * 300_000, 413)],
    ids=["empty", "array", "deep", "long"],
)
def test_a_body_that_is_no_small_object_is_refused(gateway, body, status):
    assert gateway.http.post("/admin/api/keys", content=body, headers=AS_ADMIN).status_code == status


@pytest.mark.parametrize(
    "asked",
    [
        "keys?limit=0",
        "keys?limit=1001",
        "keys?after=x",
        "keys?state=old",
        "keys?team=a",
        "usage?by=x",
        "usage?after=100",
        "usage?after=01",
        "usage?period=2026-13",
        "requests?failed=maybe",
        f"requests?after={2**63}",
    ],
)
def test_a_wrong_parameter_is_named(gateway, asked):
    response = gateway.http.get(f"/admin/api/{asked}", headers=AS_ADMIN)
    assert (response.status_code, response.json()["error"]["param"]) == (400, re.split("[?=]", asked)[1])


def test_keys_are_searched_and_come_in_pages_with_the_newest_first(gateway):
    keys = [issue(gateway, f"Straße {number}") for number in range(5)]
    admin(gateway, "DELETE", f"keys/{keys[1]['id']}")

    def numbers(**query):
        return "".join(key["name"][-1] for key in listed(gateway, "keys", limit=2, **query))

    assert (numbers(search="STRASSE"), numbers(search="stra", state="active")) == ("43210", "4320")
    assert (numbers(search=keys[3]["id"]), numbers(search="stra", client="bound")) == ("3", "")


def test_the_description_has_every_route_and_every_field(gateway):
    described = admin(gateway, "GET", "openapi.json").json()
    routes = {
        (verb.upper(), f"/admin/api{path}") for path, verbs in described["paths"].items() for verb in verbs
    }
    assert {route for route in routes if route[0] != "PARAMETERS"} == {route[:2] for route in api.ROUTES}
    schemas, key = described["components"]["schemas"], issue(gateway, "described")
    line = in_history(gateway, ask_with(gateway, key))
    row = wait_for(lambda: listed(gateway, "usage", by="client,key,user,tag,model,day"))[0]
    assert (schemas["IssuedKey"]["properties"].keys(), schemas["Usage"]["properties"].keys()) == (
        key.keys(),
        row.keys(),
    )
    assert set(schemas["Request"]["required"]) <= line.keys()
    for path in ("keys", "usage", "requests"):
        names = [parameter["name"] for parameter in described["paths"][f"/{path}"]["get"]["parameters"]]
        choices = (
            admin(gateway, "GET", path, zzz="1").json()["error"]["message"].partition("Choose from: ")[2]
        )
        assert sorted(names) == sorted(choices.rstrip(".").split(", "))


def test_another_replica_follows_and_needs_no_admin_key_for_that(shared_place):  # noqa: F811
    tables = "[clients.team]\n[clients.leaving]\n"
    with (
        with_admin(tables, shared_place.toml) as console,
        Gateway(f"{tables}{shared_place.toml}history = 9") as public,
    ):
        key, left = issue(console, "roaming"), issue(console, "left behind", "leaving")
        wait_for(lambda: public.http.get("/v1/usage", headers=bearer(left["key"])).status_code == 200)
        assert in_history(console, ask_with(public, key, "demo/text"))["key"] == "roaming"
        assert [
            public.http.get(path, headers=AS_ADMIN).status_code for path in ("/admin", "/admin/api/keys")
        ] == [404] * 2
        assert ask(public, "demo/text").status_code == 401

        with shared_place.hung():
            wait_for(lambda: any(line["used_for"] == "keys" for line in events(public, "store_unavailable")))
            assert ask_with(public, key, "demo/text").status_code == 200
            assert refusal(admin(console, "GET", "keys")) == (503, "store_unavailable")
            assert "The store does not answer" in console.http.get("/admin/", headers=AS_ADMIN).text

        wait_for(lambda: admin(console, "DELETE", f"keys/{key['id']}").status_code == 200)
        wait_for(lambda: "revoked" in public.http.get("/v1/usage", headers=bearer(key["key"])).text)
        (public.folder / "config.toml").write_text(f"[clients.team]\n{shared_place.toml}")
        public.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "no longer" in public.http.get("/v1/usage", headers=bearer(left["key"])).text)
        assert not [line for line in listed(console, "requests") if "admin" in line.get("path", "")]
