"""Real agents on long conversations: Codex compacts one, and the Agents SDK leaves one with the gateway."""

import json
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.clients.clients import DRIVERS, INSTALLED, PATIENCE, Job
from tests.clients.vendors import Anthropic
from tests.conversations.talking import storing_gateway
from tests.support.gateway import Gateway
from tests.support.stores import Sqlite

PATCH = "*** Begin Patch\n*** Update File: notes.txt\n@@\n-{}\n+{}\n*** End Patch\n"
SUMMARY = "The plum is now a pear. Next, make it a fig."
# With `openai_base_url`, Codex takes the gateway for OpenAI, and leaves compaction to it.
CODEX_CONFIG = """
model = "claude/gpt-5.5"
openai_base_url = "{url}/v1"
model_context_window = 64000
"""


def with_prompt_tokens(events, count):
    return [event.replace(b'"input_tokens": 3', b'"input_tokens": %d' % count) for event in events]


def test_codex_compacts_and_goes_on_patching(upstream, environment):
    claude = Anthropic()
    upstream.play(
        *with_prompt_tokens(claude.calls([("apply_patch", {"input": PATCH.format("plum", "pear")})]), 60_000)
    )
    upstream.play(*claude.says(SUMMARY))
    upstream.play(*claude.calls([("apply_patch", {"input": PATCH.format("pear", "fig")})]))
    upstream.play(*claude.says("It is a fig."))
    usual = (DRIVERS / "codex.toml").read_text()
    usual = usual[usual.index("approval_policy") : usual.index("[model_providers")]
    with (
        Gateway(
            f'upstreams.claude = {{ vendor = "anthropic", base_url = "{upstream.url}", api_key = "k" }}'
        ) as gateway,
        tempfile.TemporaryDirectory(dir=environment["HOME"]) as home,
        tempfile.TemporaryDirectory() as folder,
    ):
        Path(home, "config.toml").write_text(CODEX_CONFIG.format(url=gateway.url) + usual)
        (notes := Path(folder, "notes.txt")).write_text("plum\n")
        command = [
            INSTALLED / "js/node_modules/.bin/codex",
            "exec",
            "--strict-config",
            "--skip-git-repo-check",
        ]
        done = subprocess.run(
            [*command, "--sandbox", "workspace-write", "Make the plum a pear, and then a fig."],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=environment | {"CODEX_HOME": home, "CODEX_API_KEY": "unused"},
            cwd=folder,
            timeout=PATIENCE,
        )
        assert (done.returncode, done.stdout, notes.read_text()) == (0, "It is a fig.\n", "fig\n"), (
            done.stderr
        )
        assert gateway.log.count('"status":426') == 1
    _, summing_up, after, _ = (json.dumps(request.json["messages"]) for request in upstream.requests)
    assert "Write the summary" in summing_up and "+pear" in summing_up
    assert SUMMARY in after and "+pear" not in after


@pytest.fixture(scope="module")
def replicas(shared_upstream, tmp_path_factory):
    store = Sqlite(tmp_path_factory.mktemp("store"))
    with (
        storing_gateway(shared_upstream, store.toml) as one,
        storing_gateway(shared_upstream, store.toml) as other,
    ):
        yield one, other


@pytest.mark.parametrize("mode", ["streamed", "whole"])
def test_the_agents_sdk_runs_a_loop_on_previous_response_id_across_replicas(
    replicas, upstream, environment, mode
):
    claude = Anthropic()
    look = [("shell", {"commands": ["cat notes.txt"]})]
    edit = [("apply_patch", {"type": "update_file", "path": "notes.txt", "diff": "@@\n-plum\n+pear\n"})]
    upstream.play(*claude.calls(look))
    upstream.play(*(event.replace(b"toolu_0", b"toolu_1") for event in claude.calls(edit)))
    upstream.play(*claude.says("Done."))
    upstream.play(*claude.says("I made it a pear."))
    ports = [gateway.url.rpartition(":")[2] for gateway in replicas]
    command = [INSTALLED / "python/bin/python", DRIVERS / "agents_chain.py", f"claude/{claude.model}", "one"]
    printed = subprocess.check_output([*command, mode, *ports], env=environment, timeout=PATIENCE)
    assert json.loads(printed) == [["cat notes.txt"], "pear\n", "Done.", "I made it a pear."]
    first, second, third, last = (request.json for request in upstream.requests)
    assert "plum" in claude.results(first, second, look)[0]
    assert last["messages"][:5] == third["messages"] and "Updated notes.txt" in str(third["messages"][-1])
    assert claude.turns(last)[5:] == [(True, ["Done."]), (False, ["What did you do?"])]
    assert all('"route":"/v1/responses"' in gateway.log for gateway in replicas)


def test_the_ai_sdk_as_shipped_refers_to_stored_items(replicas, upstream, node):
    claude, calls = Anthropic(), [("get_weather", {"city": "Oslo"})]
    upstream.play(*claude.calls(calls))
    upstream.play(*claude.says("Sunny."))
    upstream.play(*claude.says("Rain."))
    place = f"{replicas[0].url}/v1", "one", f"claude/{claude.model}"
    job = Job("ai-sdk-responses", *place, prompts=["Today?", "Tomorrow?"], tools=True, as_shipped=True)
    outcome = node.run(job, lambda: None)
    assert (outcome.error, outcome.answer) == (None, "Rain.")
    first, second, third = (request.json for request in upstream.requests)
    assert "Sunny in Oslo" in claude.results(first, second, calls)[0]
    assert claude.turns(third)[-2:] == [(True, ["Sunny."]), (False, ["Tomorrow?"])]
