"""A gateway with client keys."""

import pytest

from app.settings.base import SettingsError
from app.settings.load import load_settings
from tests.server.wire import CHAT, HELLO, ask, asked, bearer, is_whole, refusal, upstream_table
from tests.support.gateway import Gateway
from tests.support.upstream import Script

TEAM = bearer("client-secret-team")
PAGE = "https://app.example"


@pytest.fixture(scope="module")
def gateway(shared_upstream, tmp_path_factory):
    keys = tmp_path_factory.mktemp("keys") / "keys"
    keys.write_bytes(b"\xef\xbb\xbf# rotated in May\r\nclient-secret-old\r\n\r\nclient-secret-new\r\n")
    url = shared_upstream.url
    config = f"""
        default_upstream = "main"
        [server]
        client_keys = ["client-secret-team"]
        metrics_key = "scraper-secret"
        cors_origins = ["{PAGE}"]
        [stream]
        retries = 0
        [clients]
        from-file = {{ keys_file = "{keys}" }}
        from-env = {{ keys_env = "CI_KEYS" }}
        small = {{ keys = ["client-secret-small"], models = ["small-*", "spare/small-[1m]"] }}
        aliased = {{ keys = ["client-secret-aliased"], models = ["big"] }}
        [aliases]
        mixed = ["main/small-1", "main/big", "spare/small-[1m]"]
        big = ["spare/cheap-1", "spare/cheap-2"]
        {upstream_table("main", url)}
        headers = {{ x-team = "blue" }}
        {upstream_table("spare", url)}
        forward_headers = ["x-tenant"]
        {upstream_table("own", url, more="use_client_key = true")}
    """
    with Gateway(config, {"CI_KEYS": "client-secret-ci"}) as gateway:
        yield gateway


@pytest.fixture(autouse=True)
def hello(upstream):
    upstream.play(HELLO)


@pytest.mark.parametrize(
    ("key", "name"), [("team", None), ("old", "from-file"), ("new", "from-file"), ("ci", "from-env")]
)
def test_a_key_from_any_source_is_served_and_logged_by_its_name(gateway, key, name):
    response = ask(gateway, headers=bearer(f"client-secret-{key}"))
    assert is_whole(response.text)
    assert gateway.log_line(response.headers["x-request-id"]).get("client") == name
    assert "secret" not in gateway.log + gateway.output


@pytest.mark.parametrize(
    "headers",
    [
        {},
        bearer("client-secret-tea"),
        bearer("client-secret-team0"),
        bearer("CLIENT-SECRET-TEAM"),
        bearer("scraper-secret"),
        bearer("vendor-secret"),
        {"authorization": "Bearer"},
        {"authorization": "Basic client-secret-team"},
        {"authorization": "Bearer clé".encode()},
    ],
)
def test_a_missing_or_wrong_key_is_a_401(gateway, upstream, headers):
    response = ask(gateway, headers=headers)
    assert refusal(response) == (401, "invalid_api_key")
    assert response.headers["www-authenticate"] == "Bearer"
    assert not upstream.requests


def test_only_the_probes_need_no_key(gateway):
    paths = ["/healthz", "/readyz", "/metrics", "/v1/models", "/nowhere"]
    assert [gateway.http.get(path).status_code for path in paths] == [200, 200, 401, 401, 404]


@pytest.mark.parametrize(
    ("other", "status"),
    [("", 200), ('clients.b.keys = ["key-b"]', 403), ('server.client_keys = ["nameless"]', 403)],
)
def test_a_clients_key_reads_the_metrics_only_if_there_is_no_other_client(other, status):
    with Gateway(f'clients.a.keys = ["key-a"]\n{other}') as gateway:
        response = gateway.http.get("/metrics", headers=bearer("key-a"))
        assert response.status_code == status
        assert ("Set `server.metrics_key`" in response.text) == (status == 403)


def test_a_metrics_key_is_the_only_one_that_reads_metrics(gateway):
    assert gateway.http.get("/metrics", headers=TEAM).status_code == 401
    assert "ssegate_open_streams" in gateway.http.get("/metrics", headers=bearer("scraper-secret")).text


@pytest.mark.parametrize(
    ("client", "model", "target"),
    [
        ("small", "small-2", "main/small-2"),
        ("small", "MAIN/small-2", "main/small-2"),
        ("small", "spare/small-[1m]", "spare/small-[1m]"),
        ("aliased", "big", "spare/cheap-1"),
    ],
)
def test_a_bound_key_may_use_its_models(gateway, upstream, client, model, target):
    assert is_whole(ask(gateway, model, bearer(f"client-secret-{client}")).text)
    assert asked(upstream) == [target]


@pytest.mark.parametrize(
    ("client", "model"),
    [
        ("small", "main/big"),
        ("small", "big"),
        ("small", "spare/small-2"),
        ("small", "spare/small-1"),
        ("small", "main/"),
        ("aliased", "main/big"),
        ("aliased", "spare/cheap-1"),
    ],
)
def test_a_bound_key_may_use_no_other(gateway, upstream, client, model):
    assert refusal(ask(gateway, model, bearer(f"client-secret-{client}"))) == (403, "model_not_allowed")
    assert not upstream.requests


def test_fallbacks_pass_over_what_the_key_may_not_use(gateway, upstream):
    upstream.respond = lambda request: Script([HELLO], 503 if "main" in request.path else 200)
    assert is_whole(ask(gateway, "mixed", bearer("client-secret-small")).text)
    assert asked(upstream) == ["main/small-1", "spare/small-[1m]"]


@pytest.mark.parametrize(
    "fields", [{"models": ["big"]}, {"Fallbacks": ["big"]}, {"vendor_params": {"models": ["big"]}}]
)
def test_a_bound_key_cannot_name_other_models_in_other_fields(gateway, upstream, fields):
    assert ask(gateway, "small-1", bearer("client-secret-small"), **fields).status_code == 403
    assert not upstream.requests


def test_only_listed_client_headers_go_upstream(gateway, upstream):
    headers = [
        *TEAM.items(),
        *((name, "client-secret") for name in ("cookie", "x-api-key", "x-ssegate-vendor-key", "x-team")),
        ("anthropic-beta", "one"),
        ("anthropic-beta", "two"),
        ("traceparent", "00-1-2-01"),
        ("x-tenant", "7"),
    ]
    ask(gateway, "main/m", headers)
    ask(gateway, "spare/m", headers)
    usual = {"host", "accept", "accept-encoding", "content-length", "content-type", "user-agent"}
    main, spare = ({n: v for n, v in sent.headers.items() if n not in usual} for sent in upstream.requests)
    key = bearer("vendor-secret")
    assert main == key | {"anthropic-beta": "one,two", "traceparent": "00-1-2-01", "x-team": "blue"}
    assert spare == key | {"x-tenant": "7"}


def test_an_upstream_may_take_the_callers_own_vendor_key(gateway, upstream):
    assert is_whole(ask(gateway, "own/m", TEAM | {"x-ssegate-vendor-key": "mine"}).text)
    assert upstream.requests[0].headers["authorization"] == "Bearer mine"


@pytest.mark.parametrize("headers", [{}, {"x-ssegate-vendor-key": "client-secret-team"}])
def test_a_client_key_is_never_taken_for_a_vendor_key(gateway, upstream, headers):
    assert refusal(ask(gateway, "own/m", TEAM | headers)) == (401, "missing_vendor_key")
    assert not upstream.requests


def test_a_request_cannot_choose_the_upstreams_address(gateway, upstream):
    ask(gateway, "http://127.0.0.1:1/m", TEAM | {"host": "127.0.0.1:1"}, base_url="http://127.0.0.1:1")
    assert [request.path for request in upstream.requests] == ["/main/chat/completions"]


@pytest.mark.parametrize(("origin", "allowed"), [(PAGE, PAGE), (f"{PAGE}.other.example", None)])
def test_cors_lets_in_listed_origins_only(gateway, origin, allowed):
    asking = {"access-control-request-method": "POST", "access-control-request-headers": "authorization"}
    preflight = gateway.http.options(CHAT, headers={"origin": origin} | asking)
    answer = ask(gateway, headers=TEAM | {"origin": origin})
    refused = ask(gateway, headers={"origin": origin})
    for response in (preflight, answer, refused):
        assert response.headers.get("access-control-allow-origin") == allowed


def test_listening_beyond_loopback_needs_keys_or_consent(clean_environment):
    clean_environment["SSEGATE_SERVER__HOST"] = "0.0.0.0"
    with pytest.raises(SettingsError, match=r"server\.client_keys.*server\.allow_anonymous"):
        load_settings()
    for name, value in {"SSEGATE_SERVER__CLIENT_KEYS": "k", "SSEGATE_SERVER__ALLOW_ANONYMOUS": "1"}.items():
        clean_environment[name] = value
        assert load_settings().server.host == "0.0.0.0"
        del clean_environment[name]


def test_any_origin_is_allowed_only_with_keys(clean_environment):
    clean_environment["SSEGATE_SERVER__CORS_ORIGINS"] = "*"
    with pytest.raises(SettingsError, match="any web page"):
        load_settings()


@pytest.mark.parametrize("path", ["/health/liveliness", "/openai/deployments/d/chat/completions"])
@pytest.mark.parametrize("headers", [{}, {"api-key": "client-secret-team"}, bearer("wrong")])
def test_an_unknown_path_is_a_404_whatever_the_key(gateway, path, headers):
    assert refusal(gateway.http.post(path, headers=headers)) == (404, "unknown_url")
