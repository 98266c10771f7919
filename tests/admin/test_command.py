"""`ssegate keys`, with no gateway running."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from app.cli import main
from app.keys.ring import digest_of
from tests.support.admin import STORE


@pytest.fixture
def keys(tmp_path, clean_environment):
    (config := tmp_path / "config.toml").write_text(f"[clients.team]\n{STORE}")
    return lambda *words: CliRunner().invoke(main, ["keys", *words, "--config", str(config)])


def test_a_key_is_issued_listed_and_revoked(keys):
    options = ("--expires", "90D", "--budget-usd", "50", "--budget-period", "week", "--models", "a, b/*")
    key = json.loads(keys("create", "team", "ann", *options, "--json").stdout)
    left = datetime.fromisoformat(key["expires_at"]) - datetime.now(UTC)
    assert abs(left - timedelta(90)) < timedelta(minutes=5) and key["models"] == ["a", "b/*"]
    assert json.loads(keys("list", "--json").stdout) == [{n: v for n, v in key.items() if n != "key"}]
    assert keys("revoke", key["id"]).stdout == "Revoked 'ann' of team.\n"
    assert keys("list").stdout.splitlines()[1].split()[:4] == [key["id"], "team", "ann", "revoked"]
    assert keys("list", "--state", "active").stdout == "No keys.\n"


def test_each_change_logs_a_line_with_no_secret(keys):
    created = keys("create", "team", "ann", "--budget-usd", "5", "--json")
    key = json.loads(created.stdout)
    revoked, again = (keys("revoke", key["id"]).stderr for _ in range(2))
    lines = [json.loads(text) for text in (created.stderr, revoked)]
    alike = {"event": "admin", "via": "command", "key_id": key["id"], "client": "team", "key": "ann"}
    assert [line["action"] for line in lines if line.items() >= alike.items()] == ["issued", "revoked"]
    assert (lines[0]["terms"]["budget_usd"], again) == (5, "") and key["key"] not in created.stderr


def test_the_secret_stands_alone_on_standard_output_and_a_name_cannot_steer_the_terminal(keys):
    created = keys("create", "team", "\x1b[2J\nann", "--expires", "2099-01-02")
    assert created.stdout.startswith("sk-ssegate-") and len(created.stdout.split()) == 1
    assert r"\x1b[2J\nann" in created.stderr
    assert keys("list").stdout.splitlines()[1].split()[2:5] == [r"\x1b[2J\nann", "active", "2099-01-02"]


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["create", "teem", "ann"], "Did you mean `team`?"),
        (["create", "team", "ann", "--expires", "soon"], "such as 90d"),
        (["create", "team", "ann", "--expires", "2099-13-01"], "give a time"),
        (["create", "team", "ann", "--budget-usd", "nan"], "budget_usd"),
        (["create", "team", "ann", "--digest", digest_of("")], "an empty text"),
        (["revoke", "ann"], "no key with that id"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(keys, words, complaint):
    result = keys(*words)
    assert (result.exit_code, keys("list").stdout) == (2, "No keys.\n") and complaint in result.stderr
