"""Azure's Entra tokens, from the real library and a managed identity's endpoint on loopback."""

import asyncio
import json
import socket
import sys
import time

import pytest
from pydantic import ValidationError

from adapters.errors import UpstreamError
from app.settings.upstream import UpstreamSettings
from tests.support.offline import adapter_for

pytestmark = pytest.mark.usefixtures("clean_environment")

AZURE = "https://r.openai.azure.com"


@pytest.fixture(autouse=True)
def identity(clean_environment, upstream, monkeypatch):
    """The library tries no other credential, and could reach no other host if it did."""
    clean_environment.update(
        AZURE_TOKEN_CREDENTIALS="ManagedIdentityCredential",
        IDENTITY_ENDPOINT=f"{upstream.url}/token",
        IDENTITY_HEADER="a-header",
    )
    look_up = socket.getaddrinfo

    def loopback_only(host, *rest, **named):
        assert host == "127.0.0.1"
        return look_up(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)


def token(value, seconds):
    return json.dumps({"access_token": value, "expires_on": int(time.time()) + seconds}).encode()


def test_a_token_is_fetched_once_for_all_and_renewed_before_its_end(upstream):
    upstream.play(token("short", 30))
    upstream.play(token("long", 3600))
    adapter = adapter_for("azure", entra=True)

    async def run():
        return [await asyncio.gather(*(adapter.credentials(None, None) for _ in range(3))) for _ in range(3)]

    short, long = ([{"authorization": f"Bearer {value}"}] * 3 for value in ("short", "long"))
    assert asyncio.run(run()) == [short, long, long]
    assert ["cognitiveservices.azure.com" in request.path for request in upstream.requests] == [True, True]


def test_a_refusal_is_named_by_its_code_alone(upstream, caplog):
    upstream.play(b'{"statusCode": 400, "message": "AADSTS7000215: hunter2 is wrong"}', status=400)
    with pytest.raises(UpstreamError, match=r"Entra refused with AADSTS7000215$") as failure:
        asyncio.run(adapter_for("azure", entra=True).credentials(None, None))
    assert (failure.value.code, failure.value.transient) == ("upstream_credentials", False)
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("settings", "uses_entra"),
    [
        ({"base_url": AZURE}, True),
        ({"base_url": AZURE, "api_key": "k"}, False),
        ({"base_url": AZURE, "entra": False}, False),
        ({"base_url": AZURE, "use_client_key": True}, False),
        ({"base_url": AZURE, "headers": {"Ocp-Apim-Subscription-Key": "k"}}, False),
        ({"base_url": "https://relay.example"}, False),
        ({"base_url": "http://127.0.0.1:9"}, False),
        ({"base_url": "https://relay.example", "entra": True}, True),
    ],
)
def test_unasked_the_hosts_identity_goes_only_to_azure(settings, uses_entra):
    assert UpstreamSettings(vendor="azure", **settings).adapter().endpoint.options.entra is uses_entra


def test_the_address_may_come_from_its_variable(clean_environment):
    clean_environment["AZURE_OPENAI_ENDPOINT"] = AZURE
    assert UpstreamSettings(vendor="azure").entra


def test_a_missing_extra_and_a_key_beside_entra_are_settings_errors(monkeypatch):
    with pytest.raises(ValidationError, match="Keep one"):
        UpstreamSettings(vendor="azure", base_url=AZURE, api_key="k", entra=True)
    monkeypatch.setitem(sys.modules, "azure.identity", None)
    with pytest.raises(ValidationError, match=r"ssegate\[azure\]"):
        UpstreamSettings(vendor="azure", base_url=AZURE)
