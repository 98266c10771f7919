import asyncio
import json
import threading

import pytest

from app.server import model_list
from app.settings.stream import StreamSettings
from app.settings.upstream import UpstreamSettings
from app.upstream.caller import Caller
from app.upstream.transport import Transport
from app.upstream.upstream import Upstream
from tests.support.gateway import Gateway
from tests.support.upstream import CUT, FOR_EVER, Script


def page(*names, **fields):
    return Script([json.dumps({"data": [{"id": name} for name in names], **fields}).encode()])


def vendors(request):
    match request.path.split("/")[1]:
        case "plain":
            return page("small", "org/large", "small")
        case "paged":
            return (
                page("two") if "after_id=one" in request.path else page("one", has_more=True, last_id="one")
            )
        case "own" | "own2":
            return page(request.headers["authorization"].removeprefix("Bearer ") + "-model")
        case "sized":
            entries = [{"id": "listed", "max_model_len": 4096}, {"id": "served", "meta": {"n_ctx": 2048}}]
            entries += [{"id": "ruled", "context_length": 9}, {"id": "ft:sk-sized-secret", "n_ctx": "big"}]
            return Script([json.dumps({"data": entries}).encode()])
        case "dead":
            return Script([b'{"error":{"message":"sk-dead-secret was revoked"}}'], 401)
    return Script([FOR_EVER])


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    def section(name, extra="", vendor="openai-compatible"):
        return (
            f'[upstreams.{name}]\nvendor = "{vendor}"\nbase_url = "{shared_upstream.url}/{name}"\n{extra}\n'
        )

    config = f"""
        default_upstream = "plain"
        aliases = {{ smart = ["paged/one", "plain/small"], other = "plain/small" }}
        clients.all.keys = ["all"]
        clients.bound = {{ keys = ["bound"], models = ["smart", "plain/org/*"] }}
        clients.guest = {{ keys = ["guest"], models = ["own/*"] }}
        clients.unlucky = {{ keys = ["unlucky"], models = ["dead/*"] }}
        {section("plain")}
        {section("paged", vendor="anthropic")}
        {section("dead", 'api_key = "sk-dead-secret"')}
        {section("hanging", "stream.total_timeout = 0.3")}
        {section("own", "use_client_key = true")}
        {section("own2", "use_client_key = true")}
    """
    with Gateway(config) as gateway:
        yield gateway


@pytest.fixture
def get(gateway, upstream):
    upstream.respond = vendors

    def get(path="", key="all", vendor_key=""):
        headers = {"authorization": f"Bearer {key}", "x-ssegate-vendor-key": vendor_key}
        return gateway.http.get(f"/v1/models{path}", headers=headers)

    return get


def ids(response):
    return [model["id"] for model in response.raise_for_status().json()["data"]]


def test_the_list_has_aliases_and_every_live_upstreams_models_and_names_the_upstreams_that_it_lacks(get):
    response = get()
    assert ids(response) == ["smart", "other", "plain/small", "plain/org/large", "paged/one", "paged/two"]
    assert response.headers["x-ssegate-unlisted"] == "dead, hanging, own, own2"
    assert response.json()["data"][2] == {
        "id": "plain/small",
        "object": "model",
        "created": 0,
        "owned_by": "plain",
    }


def test_a_bound_key_sees_only_what_it_may_ask_for(get):
    response = get(key="bound")
    assert ids(response) == ["smart", "plain/org/large"]
    assert "x-ssegate-unlisted" not in response.headers
    assert get("/plain/small", key="bound").status_code == 403
    assert get(key="wrong").status_code == 401


@pytest.mark.parametrize(
    ("path", "name", "owner"),
    [
        ("/smart", "smart", "ssegate"),
        ("/plain/org/large", "plain/org/large", "plain"),
        ("/plain%2Forg%2Flarge", "plain/org/large", "plain"),
        ("/org/large", "org/large", "plain"),
        ("/paged/two", "paged/two", "paged"),
    ],
)
def test_one_model_is_found_by_any_name_that_a_request_may_use(get, path, name, owner):
    assert get(path).json() == {"id": name, "object": "model", "created": 0, "owned_by": owner}


def test_a_model_that_is_not_listed_is_a_404_with_a_log_line(get, gateway):
    response = get("/plain/nothing")
    assert (response.status_code, response.json()["error"]["code"]) == (404, "model_not_found")
    line = gateway.log_line(response.headers["x-request-id"])
    assert (line["route"], line["model"]) == ("/v1/models/{id}", "plain/nothing")


@pytest.mark.parametrize(("path", "key"), [("/dead/x", "all"), ("", "unlucky"), ("/dead/y", "all")])
def test_where_a_failure_leaves_nothing_to_show_it_is_the_answer(get, path, key):
    response = get(path, key)
    assert response.status_code == 401
    assert response.json()["error"]["message"] == "upstream `dead`: [redacted] was revoked"


def test_a_list_that_a_callers_own_key_fetched_is_never_kept(get):
    assert ids(get(key="guest", vendor_key="anna")) == ["own/anna-model"]
    assert ids(get(key="guest", vendor_key="ben")) == ["own/ben-model"]
    assert get(key="guest").json()["error"]["code"] == "missing_vendor_key"


def test_a_callers_own_key_goes_nowhere_if_it_could_be_for_either_of_two_vendors(get, upstream):
    get(vendor_key="anna")
    assert not [request for request in upstream.requests if "anna" in str(request.headers)]
    assert get("/own2/anna-model", vendor_key="anna").status_code == 200


def test_with_no_settings_the_demos_models_are_listed():
    with Gateway() as gateway:
        assert {"demo/text", "demo/tool"} <= set(ids(gateway.http.get("/v1/models")))


def with_list(upstream, scenario):
    async def run():
        async with Transport() as transport:
            settings = UpstreamSettings(vendor="anthropic", base_url=upstream.url, api_key="k")
            return await scenario(model_list.ModelList(Upstream("up", settings, StreamSettings(), transport)))

    return asyncio.run(run())


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    monkeypatch.setattr(model_list, "PATIENCE", 20)


def test_simultaneous_and_later_callers_share_one_fetch(upstream):
    upstream.respond = lambda _: page("one")

    async def scenario(models):
        return [*await asyncio.gather(*(models.get(Caller()) for _ in range(9))), await models.get(Caller())]

    assert [listing.names for listing in with_list(upstream, scenario)] == [["one"]] * 10
    assert len(upstream.requests) == 1


def test_a_slow_list_is_not_waited_for_and_serves_later_callers(upstream, monkeypatch):
    monkeypatch.setattr(model_list, "PATIENCE", 0.01)
    upstream.play(release := threading.Event(), *page("one").steps)

    async def scenario(models):
        assert (await models.get(Caller())).error.status == 504
        release.set()
        while (listing := await models.get(Caller())).error:
            assert len(upstream.requests) <= 1
            await asyncio.sleep(0.01)
        return listing.names

    assert with_list(upstream, scenario) == ["one"]


def test_an_old_list_serves_while_it_is_refreshed_and_when_that_fails(upstream, monkeypatch):
    monkeypatch.setattr(model_list, "KEEP", 0)
    upstream.play(*page("one").steps)
    upstream.play(b"down", status=503)

    async def scenario(models):
        while not (listing := await models.get(Caller())).error:
            assert listing.names == ["one"]
            await asyncio.sleep(0.01)
        return listing.names, listing.error.status

    assert with_list(upstream, scenario) == (["one"], 503)


def test_a_list_without_end_is_cut_and_says_so(upstream):
    upstream.respond = lambda _: page("again", has_more=True, last_id="again")
    listing = with_list(upstream, lambda models: models.get(Caller()))
    assert (len(upstream.requests), listing.error.code) == (
        model_list.MAX_PAGES,
        "upstream_response_too_large",
    )


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ([b"<html>"], "upstream_malformed"),
        ([b'{"data":[{"id":7}]}'], "upstream_malformed"),
        ([b'{"data":null}'], "upstream_malformed"),
        ([b'{"data":[', CUT], "upstream_truncated"),
        ([b'{"error":{"message":"No.","code":"quota"}}'], "quota"),
    ],
)
def test_a_reply_that_is_no_list_is_an_error(upstream, steps, code):
    upstream.play(*steps)
    listing = with_list(upstream, lambda models: models.get(Caller()))
    assert (listing.names, listing.error.code) == ([], code)


def test_the_list_shows_windows_and_no_key(upstream):
    upstream.respond = vendors
    config = f"""
        aliases = {{ both = ["s/listed", "s/served"], unknown = ["s/listed", "s/other"] }}
        [upstreams.s]
        vendor = "vllm"
        base_url = "{upstream.url}/sized"
        api_key = "sk-sized-secret"
        models.ruled.context_tokens = 1024
    """
    with Gateway(config) as gateway:
        listed = gateway.http.get("/v1/models").json()["data"]
        one = gateway.http.get("/v1/models/both", headers={"anthropic-version": "2023-06-01"}).json()
    windows = {"both": 2048, "unknown": None, "s/listed": 4096, "s/served": 2048, "s/ruled": 1024}
    assert {each["id"]: each.get("context_window") for each in listed} == windows | {"s/ft:[redacted]": None}
    assert one["max_input_tokens"] == 2048
