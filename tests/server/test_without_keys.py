"""A gateway without client keys serves programs, and no web page."""

import pytest

from adapters.errors import GatewayError
from app.server.access import Access
from app.settings.root import Settings
from tests.server.wire import CHAT, HELLO, ask, bearer, is_whole, refusal, upstream_table
from tests.support.gateway import Gateway


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    config = f"""
        default_upstream = "main"
        server.allowed_hosts = ["Gateway.internal."]
        {upstream_table("main", shared_upstream.url)}
        {upstream_table("own", shared_upstream.url, more="use_client_key = true")}
    """
    with Gateway(config) as gateway:
        yield gateway


@pytest.fixture(autouse=True)
def hello(upstream):
    upstream.play(HELLO)


@pytest.mark.parametrize(
    "host", ["localhost:8080", "LOCALHOST.", "[::1]:8080", "192.0.2.7", "gateway.internal:443"]
)
def test_addresses_and_listed_names_are_served(gateway, host):
    headers = {"host": host, "content-type": "Application/JSON; charset=utf-8"}
    assert is_whole(ask(gateway, headers=headers).text)


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        ({"host": "page.example"}, (403, "host_not_allowed")),
        ({"host": "127.0.0.1.page.example:8080"}, (403, "host_not_allowed")),
        ({"origin": "https://page.example"}, (403, "origin_not_allowed")),
        ({"origin": "http://localhost:3000"}, (403, "origin_not_allowed")),
        ({"origin": "null"}, (403, "origin_not_allowed")),
        ({"content-type": "text/plain; as=application/json"}, (415, "unsupported_media_type")),
        ({"content-type": "application/x-www-form-urlencoded"}, (415, "unsupported_media_type")),
        ({"content-type": ""}, (415, "unsupported_media_type")),
    ],
)
def test_what_a_web_page_could_send_is_refused(gateway, upstream, headers, expected):
    assert refusal(ask(gateway, headers=headers)) == expected
    assert not upstream.requests


def test_probes_answer_to_any_host_name_and_metrics_do_not(gateway):
    paths, host = ["/healthz", "/readyz", "/metrics"], {"host": "balancer.example"}
    assert [gateway.http.get(path, headers=host).status_code for path in paths] == [200, 200, 403]


def test_cors_is_off(gateway):
    headers = {"origin": "https://page.example", "access-control-request-method": "POST"}
    assert "access-control-allow-origin" not in gateway.http.options(CHAT, headers=headers).headers


def test_the_bearer_goes_only_to_an_upstream_that_takes_the_callers_key(gateway, upstream):
    ask(gateway, "own/m", bearer("mine"))
    ask(gateway, "main/m", bearer("mine"))
    assert [sent.headers["authorization"] for sent in upstream.requests] == [
        "Bearer mine",
        "Bearer vendor-secret",
    ]


@pytest.mark.usefixtures("clean_environment")
def test_a_listed_origin_is_served():
    access = Access(Settings(server={"cors_origins": ["https://App.example/"]}))
    assert access.admit(False, {"host": "localhost", "origin": "https://app.example"}).models is None


@pytest.mark.usefixtures("clean_environment")
def test_without_a_metrics_key_any_client_reads_metrics_and_others_only_if_they_are_public():
    private = Access(Settings(server={"client_keys": ["k"]}))
    private.admit_to_metrics(bearer("k"))
    with pytest.raises(GatewayError, match="Send a key"):
        private.admit_to_metrics({})
    Access(Settings(server={"client_keys": ["k"], "public_metrics": True})).admit_to_metrics({})
