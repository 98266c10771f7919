"""What the log line and the metrics say of a vendor's refusal, and of the tier that it gave."""

import json

import pytest

from tests.server.wire import ask, samples, upstream_table
from tests.support.gateway import Gateway
from tests.support.samples import DONE, sse
from tests.support.upstream import Script


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    with Gateway(
        "stream.retries = 0\nprices = {}\n" + upstream_table("main", shared_upstream.url)
    ) as running:
        yield running


def line_after(gateway, upstream, status, **error):
    upstream.respond = lambda _: Script([json.dumps({"error": error}).encode()], status)
    return gateway.log_line(ask(gateway, "m").headers["x-request-id"])


def refusals(gateway):
    return sum(one.value for one in samples(gateway) if one.name == "ssegate_account_refusals_total")


def test_names_are_logged_and_prose_is_not(gateway, upstream):
    line = line_after(gateway, upstream, 400, message="No.", code="bad_schema", param="tools[0].function")
    assert (line["vendor_code"], line["param"]) == ("bad_schema", "tools[0].function")
    line = line_after(gateway, upstream, 400, message="No.", code="at the pier", param="at the pier")
    assert "pier" not in str(line)


@pytest.mark.parametrize(
    ("status", "message", "is_refused"),
    [
        (400, "Your credit balance is too low to access the API.", True),
        (401, "Incorrect API key provided.", True),
        (429, "You exceeded your current quota, please check your plan.", True),
        (429, "Rate limit reached for requests per minute.", False),
        (400, "The model `typo` does not exist.", False),
        (400, "Invalid value 'your credit balance is too low' for role.", False),
    ],
)
def test_a_refusal_of_the_account_is_marked_and_counted(gateway, upstream, status, message, is_refused):
    before = refusals(gateway)
    assert line_after(gateway, upstream, status, message=message).get("account_refused", False) == is_refused
    assert refusals(gateway) - before == is_refused


def test_the_tier_of_the_reply_is_logged(gateway, upstream):
    choice = {"delta": {"content": "a"}, "finish_reason": "stop"}
    upstream.play(sse({"choices": [choice], "service_tier": "flex"}) + DONE)
    assert gateway.log_line(ask(gateway, "m").headers["x-request-id"])["service_tier"] == "flex"
