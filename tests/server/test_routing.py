import pytest

from tests.server.wire import HELLO, ask, asked, is_whole, last_frame, refusal, total, upstream_table
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import anthropic_stream, chunk
from tests.support.upstream import CUT, Script

GOOD = Script([HELLO])


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    url = shared_upstream.url
    # Targets remember their failures, so each test has a first target of its own.
    names = ["400", "401", "404", "429", "503", "cut", "all", "demoted", "picky", "hidden"]
    config = f"""
        stream.retries = 0
        [aliases]
        {"".join(f'''{name} = ["first/{name}", "second/b"]{chr(10)}''' for name in names)}
        across = ["first/across", "claude/b"]
        {upstream_table("first", url)}
        {upstream_table("second", url)}
        {upstream_table("claude", url, "anthropic")}
    """
    with Gateway(config) as gateway:
        yield gateway


def script(upstream, first, other=GOOD):
    upstream.requests.clear()
    upstream.respond = lambda request: first if request.path.startswith("/first") else other


def failing(status, **headers):
    return Script([b'{"error": {"message": "No.", "code": "no"}}'], status, headers)


@pytest.mark.parametrize("status", [401, 404, 429, 503])
def test_an_alias_moves_on_from_a_target_that_fails(gateway, upstream, status):
    script(upstream, failing(status))
    assert is_whole(ask(gateway, str(status)).text)
    assert asked(upstream) == [f"first/{status}", "second/b"]


def test_a_request_that_the_vendor_finds_wrong_goes_no_further(gateway, upstream):
    script(upstream, failing(400))
    assert refusal(ask(gateway, "400")) == (400, "no")
    assert asked(upstream) == ["first/400"]


def test_headers_are_those_of_the_vendor_that_answered(gateway, upstream):
    passed = {"anthropic-ratelimit-tokens-remaining": "9", "x-ratelimit-limit-requests": "5"}
    kept = {"set-cookie": "a=b", "anthropic-organization-id": "org"}
    answer = Script([anthropic_stream(["Hi"])], headers={"request-id": "req_2"} | passed | kept)
    script(upstream, failing(429, **{"x-request-id": "req_1", "retry-after": "7"}), answer)
    response = ask(gateway, "across")
    assert is_whole(response.text)
    ours = {"x-accel-buffering": "no", "cache-control": "no-cache"}
    named = {"x-ssegate-upstream": "claude", "x-ssegate-upstream-request-id": "req_2"}
    assert (passed | ours | named).items() <= dict(response.headers).items()
    assert not {*kept, "retry-after"} & response.headers.keys()


def test_nothing_falls_back_after_output(gateway, upstream):
    script(upstream, Script([chunk("Half"), CUT]))
    text = ask(gateway, "cut").text
    assert "Half" in text
    assert last_frame(text)["error"]["code"] == "upstream_truncated"
    assert asked(upstream) == ["first/cut"]


def test_if_all_fail_the_client_gets_the_first_targets_error(gateway, upstream):
    script(upstream, failing(401), failing(503))
    response = ask(gateway, "all")
    assert (response.status_code, response.headers["x-ssegate-upstream"]) == (401, "first")


def test_a_failure_that_a_fallback_hides_from_the_client_is_not_hidden_from_the_operator(gateway, upstream):
    script(upstream, failing(402))
    retries = total(gateway, "ssegate_retries_total", upstream="first")
    line = gateway.log_line(ask(gateway, "hidden").headers["x-request-id"])
    assert (line["upstream"], line["retried"]) == ("second", ["first: upstream_http_402"])
    assert total(gateway, "ssegate_attempts_total", upstream="first", outcome="upstream_http_402") == 1
    wait_for(lambda: total(gateway, "ssegate_retries_total", upstream="first") == retries + 1)


def test_a_target_that_keeps_failing_is_tried_last_until_it_answers(gateway, upstream):
    script(upstream, failing(503))
    for _ in range(4):
        assert is_whole(ask(gateway, "demoted").text)
    assert asked(upstream) == ["first/demoted", "second/b"] * 3 + ["second/b"]

    script(upstream, GOOD, failing(503))
    for _ in range(2):
        assert is_whole(ask(gateway, "demoted").text)
    assert asked(upstream) == ["second/b", "first/demoted", "first/demoted"]


def test_one_clients_bad_requests_demote_no_target(gateway, upstream):
    script(upstream, failing(400))
    for _ in range(4):
        ask(gateway, "picky")
    assert asked(upstream) == ["first/picky"] * 4


@pytest.mark.parametrize("model", ["gpt-4o", "third/a", "first/"])
def test_an_unknown_model_is_a_404_that_lists_the_choices(gateway, model):
    response = ask(gateway, model)
    assert refusal(response) == (404, "model_not_found")
    assert "first/MODEL" in response.text
    assert "across" in response.text
