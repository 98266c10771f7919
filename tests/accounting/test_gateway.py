"""Cost and limits as a client and an operator see them: in answers, the log, metrics and `ssegate usage`."""

import json
import subprocess

import pytest

from tests.server.wire import (
    ask,
    asked,
    bearer,
    events,
    is_whole,
    open_stream,
    play_paused,
    refusal,
    total,
    upstream_table,
)
from tests.support.gateway import COMMAND, ENVIRONMENT, Gateway, wait_for
from tests.support.samples import DONE, chunk, sse

# It costs 40 cents.
ANSWER = chunk("Hi", finish="stop") + sse({"usage": {"prompt_tokens": 100, "completion_tokens": 150}}) + DONE
SETTINGS = """
server.public_metrics = true
aliases.mixed = ["main/unpriced", "main/m"]
prices."main/m" = { input = 1000, output = 2000 }
clients.team = { keys = ["team"], budget_usd = 1 }
clients.other = { keys = ["other"], user_from = "header:x-user" }
"""


def start(upstream, place, more=""):
    return Gateway(SETTINGS + upstream_table("main", upstream.url) + place.toml + more)


def usage_of(gateway, client):
    return gateway.http.get("/v1/usage", headers=bearer(client)).json()


def run(gateway, *arguments):
    command = [COMMAND, *arguments, "--config", gateway.folder / "config.toml"]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, timeout=60)


def test_every_view_shows_the_same_spend_and_a_restart_keeps_it(upstream, shared_place):
    upstream.play(ANSWER)
    with start(upstream, shared_place) as gateway:
        responses = [ask(gateway, headers=bearer(client)) for client in ("team", "team", "other", "team")]
        assert [gateway.log_line(r.headers["x-request-id"])["cost_usd"] for r in responses] == [0.4] * 4
        labels = {"client": "team", "upstream": "main", "model": "m"}
        assert total(gateway, "ssegate_cost_usd_total", **labels) == pytest.approx(1.2)
    with start(upstream, shared_place) as gateway:
        assert [usage_of(gateway, client)["spent_usd"] for client in ("team", "other")] == [1.2, 0.4]
        assert refusal(ask(gateway, headers=bearer("team"))) == (429, "insufficient_quota")
        assert len(upstream.requests) == 4
        rows = json.loads(run(gateway, "usage", "--json").stdout)
        assert [(row["client"], row["requests"], row["spent_usd"]) for row in rows] == [
            ("other", 1, 0.4),
            ("team", 3, 1.2),
        ]
        assert run(gateway, "usage").stdout.split()[-5:] == ["Total", "4", "400", "600", "$1.6000"]


def test_a_client_with_a_budget_gets_only_targets_with_a_price(upstream, shared_place):
    upstream.play(ANSWER)
    with start(upstream, shared_place) as gateway:
        assert refusal(ask(gateway, "unpriced", bearer("team"))) == (403, "price_unknown")
        assert is_whole(ask(gateway, "mixed", bearer("team")).text)
        unpriced = ask(gateway, "mixed", bearer("other"))
        assert "cost_usd" not in gateway.log_line(unpriced.headers["x-request-id"])
        usage_of(gateway, "other")  # Which has the spend written.
        assert [row["spent_usd"] for row in json.loads(run(gateway, "usage", "--json").stdout)] == [None, 0.4]
        spent = [line.rpartition("  ")[2] for line in run(gateway, "usage").stdout.splitlines()[2:]]
        assert spent == ["unknown", "$0.4000", "over $0.4000"]
    assert asked(upstream) == ["main/m", "main/unpriced"]


def test_a_tag_and_a_user_are_in_the_log_and_the_report_and_do_not_go_upstream(upstream, shared_place):
    upstream.play(ANSWER)
    labels = {"x-ssegate-tag": "-nightly", "x-user": "ada"}
    with start(upstream, shared_place) as gateway:
        responses = [ask(gateway, headers=bearer(client) | labels) for client in ("other", "team")]
        lines = [gateway.log_line(response.headers["x-request-id"]) for response in responses]
        assert [(line["tag"], line.get("user")) for line in lines] == [
            ("-nightly", "ada"),
            ("-nightly", None),
        ]
        usage_of(gateway, "other")
        rows = run(gateway, "usage", "--by", "tag,user", "--period", "week", "--csv").stdout.splitlines()
    assert [row.split(",")[1:4] for row in rows] == [
        ["tag", "user", "requests"],
        ["'-nightly", "", "1"],
        ["'-nightly", "ada", "1"],
    ]
    assert "nightly" not in repr(upstream.requests[0].headers)


def test_a_client_that_hangs_up_is_charged_an_estimate(upstream, shared_place):
    play_paused(upstream)
    with start(upstream, shared_place) as gateway:
        gateway.http.headers.update(bearer("team"))
        with open_stream(gateway):
            pass
        [line] = wait_for(lambda: events(gateway, "request"))
        assert (line["error"], line["cost_estimated"]) == ("client_closed", True)
        assert usage_of(gateway, "team")["spent_usd"] == line["cost_usd"] > 0
        assert "prompt_tokens" not in line


def test_an_outage_of_the_store_shows_in_the_log_and_the_metrics(upstream, shared_place):
    upstream.play(ANSWER)
    with start(upstream, shared_place) as gateway:
        with shared_place.hung():
            assert is_whole(ask(gateway, headers=bearer("team")).text)
            wait_for(lambda: total(gateway, "ssegate_store_unavailable") == 1)
        wait_for(lambda: total(gateway, "ssegate_store_unavailable") == 0)
        wait_for(lambda: events(gateway, "store_available"))
        assert len(events(gateway, "store_unavailable")) == 1


def test_a_store_that_can_never_work_stops_the_start(upstream, shared_place):
    with start(upstream, shared_place) as gateway:
        shared_place.set_version(99)
        (config := gateway.folder / "config.toml").write_text("server.port = 0\n" + config.read_text())
        second = run(gateway, "serve")
    assert second.returncode == 2
    assert "schema version 99" in second.stderr


def test_without_a_store_there_is_no_usage():
    with Gateway() as gateway:
        assert refusal(gateway.http.get("/v1/usage")) == (404, "usage_not_kept")
        assert "Add a [store]" in run(gateway, "usage").stderr
