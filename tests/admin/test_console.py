"""The console, as far as it shows without a browser. tests/browser has the rest."""

import asyncio
import csv
import html
import re
import signal
import subprocess

import httpx
import pytest

from app.admin import slow_reads
from app.admin.console import formats
from app.admin.console.charts import Axis, Chart, Series
from app.admin.console.outcomes import KNOWN, outcome_named
from app.admin.console.story import story_of
from app.admin.slow_reads import SlowReads
from tests.server.wire import ask, bearer, upstream_table
from tests.support.admin import AS_ADMIN, in_history, issue, with_admin
from tests.support.gateway import COMMAND, ENVIRONMENT, wait_for

MARKUP = "=<script>alert(1)</script>\"'"


def page(gateway, view):
    return gateway.http.get(f"/admin/{view}", headers=AS_ADMIN)


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", "", response.text)).split())


def test_every_view_keeps_a_clients_text_as_text(gateway):
    key = issue(gateway, MARKUP, budget_usd=5)
    headers = bearer(key["key"]) | {"x-ssegate-tag": MARKUP, "x-request-id": MARKUP}
    line = in_history(gateway, ask(gateway, f"a/{MARKUP}", headers))
    wait_for(lambda: MARKUP in words(page(gateway, "spend?by=tag")))
    spend = [f"spend?by={by}" for by in ("key", "tag", "model")]
    for view in ("", *spend, "requests", f"requests/{line['request_id']}", "keys", f"keys/{key['id']}"):
        response = page(gateway, view)
        assert MARKUP in words(response) and "<script>" not in response.text, view
        assert "script-src 'self';" in (policy := response.headers["content-security-policy"])
        assert "frame-ancestors 'none'" in policy and response.headers["x-frame-options"] == "DENY"
    for view in (f"keys?search={MARKUP}&client={MARKUP}", f"requests?model={MARKUP}&error={MARKUP}"):
        assert "<script>" not in page(gateway, view).text
    rows = csv.DictReader(page(gateway, "spend.csv?by=tag").content.decode("utf-8-sig").splitlines())
    assert f"'{MARKUP}" in [row["tag"] for row in rows]


@pytest.mark.parametrize(
    ("view", "status", "said"),
    [
        ("?span=1y", 400, "1h, 24h, 7d"),
        ("spend?period=2026-03-14", 400, "give a month"),
        ("spend?period=0001-01", 400, "give a month"),
        ("spend?period=2001-02&by=key", 200, "No spend in February 2001"),
        ("requests?key=no one", 200, "No request matches"),
        ("requests/0", 404, "Look for an older one in the log"),
        ("keys/0", 404, "no key with that id"),
        ("static/..%2Fpages.py", 404, "nothing at this address"),
    ],
)
def test_an_address_with_nothing_to_show_says_why(gateway, view, status, said):
    assert (response := page(gateway, view)).status_code == status and said in words(response)


def test_health_shows_what_only_other_processes_know(upstream):
    tables = "[stream]\nretries = 0\n[aliases]\nboth = ['a/m', 'a/n']\n" + upstream_table("a", upstream.url)
    with with_admin(tables, server="workers = 2") as gateway:
        assert "All is quiet" in words(page(gateway, ""))
        upstream.play(b"{}", status=429, headers={"retry-after": "200"})
        ask(gateway, "both")
        with (gateway.folder / "config.toml").open("a") as config:
            config.write("histroy = 5")
        gateway.process.send_signal(signal.SIGHUP)
        wanted = ("a/m is resting", "rate limit, until", "on 1 of 2 workers", "Did you mean `history`?")
        wait_for(lambda: all(each in words(page(gateway, "")) for each in wanted))


def test_the_demo_command_gives_a_console_with_traffic(tmp_path):
    env = ENVIRONMENT | {"SSEGATE_SERVER__PORT": "0", "SSEGATE_STORE__PATH": "real.db", "TMPDIR": tmp_path}
    with subprocess.Popen(
        [COMMAND, "demo"], cwd=tmp_path, env=env, stdout=subprocess.PIPE, text=True
    ) as demo:
        try:
            address, key = (demo.stdout.readline().split()[-1] for _ in range(2))
            with httpx.Client(headers=bearer(key), timeout=30, trust_env=False) as http:
                wait_for(lambda: "Recovered" in http.get(f"{address}requests").text)
        finally:
            demo.terminate()
    assert (demo.returncode, list(tmp_path.iterdir())) == (0, [])


def attempts(*outcomes, purpose="retry"):
    log = [
        {"upstream": "ab"[at], "outcome": outcome, "purpose": purpose} for at, outcome in enumerate(outcomes)
    ]
    return {"attempts": len(log), "attempt_log": log, "upstream": log[-1]["upstream"], "duration": 2}


@pytest.mark.parametrize(
    ("line", "title", "happened", "advice"),
    [
        (attempts("ok"), "Answered", "`a` gave the whole answer in 2\xa0s.", ""),
        (attempts("upstream_http_529", "ok"), "Recovered", "At first `a` was overloaded or down", "no error"),
        (attempts("upstream_truncated", "ok") | {"continuations": 1}, "Recovered", "continued", "no error"),
        (attempts("upstream_overtaken", "ok", purpose="hedge"), "Answered", "asked beside it", ""),
        (attempts("ok") | {"first_output": 31}, "Answered", "first output took 31", "hedge_after"),
        (attempts("ok") | {"finish_reason": "length"}, "Answered", "token limit", "max_tokens"),
        (
            attempts("upstream_http_401", "upstream_http_500") | {"error": "upstream_http_401"},
            *(
                "Vendor key refused",
                "`a` refused the vendor key. In a further attempt, `b` failed",
                "Replace",
            ),
        ),
        (
            attempts("upstream_truncated") | {"error": "upstream_truncated", "first_output": 1},
            *("Stream cut", "output had already begun", "continuations"),
        ),
        ({"attempts": 0, "error": "invalid_api_key"}, "Key refused", "missing or unknown", "key"),
        ({"attempts": 0, "error": "invalid_api_key", "key": "ann"}, "Key ended", "expired", "Keys"),
        (attempts("ok", "ok"), "Answered", "was empty", ""),
        (
            attempts("upstream_http_400")
            | {"error": "upstream_http_400", "vendor_code": "context_length_exceeded"},
            *("Prompt too long", "does not fit", "overflow"),
        ),
        ({"attempts": 0, "error": "something_new"}, "Something new", "`something_new`", "says more"),
    ],
)
def test_a_request_is_told_in_plain_sentences(line, title, happened, advice):
    story = story_of(line)
    assert story.title == title and happened in story.happened
    assert advice in story.advice and bool(advice) == bool(story.advice)


def test_every_failure_comes_with_advice():
    outcomes = [outcome_named(label) for label in (*KNOWN, "upstream_http_502")]
    assert [each.title for each in outcomes if each.tone in ("bad", "warn") and not each.advice] == []


@pytest.mark.parametrize(
    ("highest", "ticks"),
    [(1, "0 1"), (7, "0 2 4 6 8"), (8, "0 2 4 6 8"), (11, "0 5 10 15"), (2600, "0 1k 2k 3k")],
)
def test_an_axis_ends_at_a_round_value_that_holds_the_highest_stack(highest, ticks):
    series = [Series("a", "", [highest - 1, None]), Series("b", "", [1, 0])]
    chart = Chart("", Axis(range(2), 1, "", ""), series, formats.compact, str, least_step=1)
    assert " ".join(text for _, text in chart.ticks()) == ticks


def test_numbers_never_round_to_something_untrue():
    assert [formats.percent(s) for s in (0, 1e-5, 0.034, 0.5, 0.99999, 1)] == [
        "0%",
        "<0.1%",
        "3.4%",
        "50%",
        "99.9%",
        "100%",
    ]
    assert [formats.dollars(d) for d in (0, 1e-6, 0.0123, 1234.5)] == [
        "$0.00",
        "<$0.0001",
        "$0.0123",
        "$1,234.50",
    ]
    assert [formats.compact(n) for n in (999, 1000, 999_400, 999_999)] == ["999", "1k", "999k", "1M"]
    assert " ".join(map(formats.round_dollars, (0, 0.015, 2.5, 1200))) == "$0 $0.015 $2.50 $1,200"
    assert formats.visible("ann\u202e\n") == r"ann\u202e\n"


def test_a_slow_read_is_shared_and_a_page_does_not_wait_for_it(monkeypatch):
    monkeypatch.setattr(slow_reads, "QUICK", 0.01)
    monkeypatch.setattr(slow_reads, "REUSE", 1000)

    async def scenario():
        reads, calls, go_on = SlowReads(), [], asyncio.Event()

        async def read():
            calls.append(1)
            await go_on.wait()
            return len(calls)

        assert [await reads.get_soon("a", read) for _ in range(2)] == [None, None]
        go_on.set()
        assert (await reads.get("a", read), await reads.get_soon("a", read)) == (1, 1)
        go_on.clear()
        later = slow_reads.monotonic() + 1e6
        monkeypatch.setattr(slow_reads, "monotonic", lambda: later)
        assert (await reads.get_soon("a", read), len(calls)) == (1, 2)
        go_on.set()
        assert [await reads.get("a", read) for _ in range(2)] == [2, 3]  # That one was quick.

    asyncio.run(scenario())
