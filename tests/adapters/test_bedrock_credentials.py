"""The environment is cleared, and botocore is told to look for no metadata service."""

import asyncio
import hashlib
import hmac
import re
import sys
import threading
from datetime import UTC, datetime, timedelta
from urllib.parse import quote

import pytest
from botocore.credentials import RefreshableCredentials
from botocore.exceptions import ClientError
from botocore.session import Session

from adapters.base import UpstreamRequest
from adapters.errors import UpstreamError
from tests.support.gateway import Gateway
from tests.support.offline import BASE_URL, adapter_for
from tests.support.samples import HI

pytestmark = pytest.mark.usefixtures("clean_environment")

KEYS = {
    "AWS_ACCESS_KEY_ID": "AKIDTEST",
    "AWS_SECRET_ACCESS_KEY": "secret",
    "AWS_SESSION_TOKEN": "a-session-token",
}
ARN = "arn:aws:bedrock:eu-west-1:123456789012:application-inference-profile/abc"
REQUEST = UpstreamRequest(f"{BASE_URL}/model/m/converse-stream", b"{}")


def assert_signed(received, region):
    """Signature Version 4 as AWS checks it: from what came over the wire, and without botocore."""
    pattern = r"AWS4-HMAC-SHA256 Credential=AKIDTEST/(\S+), SignedHeaders=(\S+), Signature=(\w+)"
    scope, names, signature = re.fullmatch(pattern, received.headers["authorization"]).groups()
    time = received.headers["x-amz-date"]
    assert (scope, names) == (
        f"{time[:8]}/{region}/bedrock/aws4_request",
        "host;x-amz-date;x-amz-security-token",
    )
    path, _, query = received.path.partition("?")
    headers = "".join(f"{name}:{received.headers[name]}\n" for name in names.split(";"))
    lines = [received.method, quote(path), "&".join(sorted(query.split("&"))), headers, names]
    canonical = "\n".join([*lines, hashlib.sha256(received.body).hexdigest()])
    key = b"AWS4secret"
    for step in scope.split("/"):
        key = hmac.digest(key, step.encode(), "sha256")
    text = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{hashlib.sha256(canonical.encode()).hexdigest()}"
    assert signature == hmac.digest(key, text.encode(), "sha256").hex()


def test_what_the_gateway_sends_is_signed_and_its_token_is_never_shown(upstream):
    upstream.play(b'{"message": "Expected x-amz-security-token:a-session-token"}', status=403)
    upstream.play(b'{"modelSummaries": []}')
    upstream.play(b'{"inferenceProfileSummaries": [], "nextToken": "a+b/c="}')
    upstream.play(b'{"inferenceProfileSummaries": [{"inferenceProfileId": "last"}]}')
    config = f'[upstreams.aws]\nvendor = "bedrock"\nbase_url = "{upstream.url}"\nregion = "eu-west-1"'
    with Gateway(config, KEYS) as gateway:
        refused = gateway.http.post("/v1/chat/completions", json={"model": f"aws/{ARN}", "messages": HI})
        assert "aws/last" in gateway.http.get("/v1/models").text
    assert refused.status_code == 403 and "token:[redacted]" in refused.text
    assert upstream.requests[0].path == f"/model/{quote(ARN, safe='')}/converse-stream"
    assert len(upstream.requests) == 4
    for received in upstream.requests:
        assert_signed(received, "eu-west-1")


def test_a_key_is_a_bearer_token_and_needs_neither_botocore_nor_a_region(monkeypatch):
    monkeypatch.setitem(sys.modules, "botocore.auth", None)
    adapter = adapter_for("bedrock")
    adapter.verify(has_key=True)
    assert asyncio.run(adapter.credentials(REQUEST, "key")) == {"authorization": "Bearer key"}
    with pytest.raises(ValueError, match=r"ssegate\[aws\]"):
        adapter.verify(has_key=False)


@pytest.mark.parametrize(
    ("variables", "options", "host"),
    [
        ({"AWS_REGION": "us-west-2"}, {"region": "EU-West-1"}, "eu-west-1.amazonaws.com"),
        (
            {"AWS_REGION": "us-gov-west-1 ", "AWS_DEFAULT_REGION": "us-west-2"},
            {},
            "us-gov-west-1.amazonaws.com",
        ),
        ({"AWS_REGION": "", "AWS_DEFAULT_REGION": "cn-north-1"}, {}, "cn-north-1.amazonaws.com.cn"),
    ],
)
def test_the_region_makes_the_address(clean_environment, variables, options, host):
    clean_environment.update(variables)
    assert adapter_for("bedrock", None, **options).endpoint.base_url == f"https://bedrock-runtime.{host}"


def test_the_region_of_the_address_counts_before_the_environments(clean_environment):
    clean_environment.update(KEYS, AWS_REGION="us-west-2")
    adapter = adapter_for("bedrock", "https://vpce-1.bedrock-runtime.ap-south-1.vpce.amazonaws.com")
    assert "/ap-south-1/bedrock/" in asyncio.run(adapter.credentials(REQUEST, None))["authorization"]


def test_a_missing_or_wrong_region_is_named(clean_environment):
    with pytest.raises(ValueError, match="no region"):
        adapter_for("bedrock").verify(has_key=False)
    clean_environment["AWS_REGION"] = "example.com/"
    with pytest.raises(ValueError, match="such as us-east-1"):
        adapter_for("bedrock", None)


@pytest.mark.parametrize("slip", ["/", "/v1", "/openai/v1", "/model", "/model/a.b-v1:0/converse-stream"])
def test_slips_in_the_address_work(slip):
    assert adapter_for("bedrock", BASE_URL + slip).endpoint.base_url == BASE_URL


def failure_of(adapter):
    with pytest.raises(UpstreamError) as failure:
        asyncio.run(adapter.credentials(REQUEST, None))
    assert failure.value.code == "upstream_credentials"
    return failure.value.message


def test_missing_credentials_are_a_clear_error_until_there_are_some(clean_environment):
    adapter = adapter_for("bedrock", region="us-east-1")
    assert "none were found" in failure_of(adapter)
    clean_environment.update(KEYS)
    assert asyncio.run(adapter.credentials(REQUEST, None))["x-amz-security-token"] == "a-session-token"


def test_a_failing_profile_is_named_without_its_programs_output(clean_environment, tmp_path):
    (tmp_path / "config").write_text('[default]\ncredential_process = sh -c "echo hunter2 >&2; exit 1"\n')
    clean_environment["AWS_CONFIG_FILE"] = str(tmp_path / "config")
    adapter = adapter_for("bedrock", region="us-east-1")
    assert failure_of(adapter).endswith("the provider `custom-process` failed")
    clean_environment["AWS_PROFILE"] = "absent"
    assert "(absent) could not be found" in failure_of(adapter)


def test_a_refusal_by_sts_is_named_by_its_code_alone(monkeypatch):
    def refuse(_):
        error = {"Code": "SignatureDoesNotMatch", "Message": "Expected x-amz-security-token:hunter2"}
        raise ClientError({"Error": error}, "AssumeRole")

    monkeypatch.setattr(Session, "get_credentials", refuse)
    message = failure_of(adapter_for("bedrock", region="us-east-1"))
    assert message.endswith("credentials: AssumeRole failed with SignatureDoesNotMatch")


class Role:
    """Hands out keys that last so many minutes, the second of them only once it is let to."""

    def __init__(self, *minutes):
        self.minutes, self.issued, self.may_answer = minutes, 0, threading.Event()

    def __call__(self):
        assert threading.current_thread() is not threading.main_thread()
        assert not self.issued or self.may_answer.wait(20)
        self.issued += 1
        expiry = datetime.now(UTC) + timedelta(minutes=self.minutes[self.issued - 1])
        return {
            "access_key": "A",
            "secret_key": "s",
            "token": f"t{self.issued}",
            "expiry_time": expiry.isoformat(),
        }

    def adapter(self, monkeypatch):
        def credentials(_):
            return RefreshableCredentials.create_from_metadata(self(), self, "role")

        monkeypatch.setattr(Session, "get_credentials", credentials)
        return adapter_for("bedrock", region="us-east-1")


async def token_of(adapter):
    return (await adapter.credentials(REQUEST, None))["x-amz-security-token"]


def test_waiting_requests_share_one_refresh_and_one_that_leaves_does_not_end_it(monkeypatch):
    role = Role(0, 60)
    adapter = role.adapter(monkeypatch)

    async def scenario():
        leaves, *stay = [asyncio.create_task(token_of(adapter)) for _ in range(5)]
        await asyncio.sleep(0)
        leaves.cancel()
        role.may_answer.set()
        return await asyncio.gather(*stay)

    assert (asyncio.run(scenario()), role.issued) == (["t2"] * 4, 2)


def test_credentials_with_minutes_left_serve_while_new_ones_are_fetched(monkeypatch):
    role = Role(60, 180)
    adapter = role.adapter(monkeypatch)

    async def scenario():
        assert await token_of(adapter) == "t1"
        later = datetime.now(UTC) + timedelta(minutes=57)
        monkeypatch.setattr(
            RefreshableCredentials, "_seconds_remaining", lambda c: (c._expiry_time - later).seconds
        )
        assert await token_of(adapter) == "t1"
        role.may_answer.set()
        async with asyncio.timeout(20):
            while await token_of(adapter) != "t2":
                await asyncio.sleep(0.001)

    asyncio.run(scenario())
    assert role.issued == 2
