"""The lines that the console gives with a new key, run in a shell with the real clients."""

import html
import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.clients.clients import CLAUDE_CODE_OFF, INSTALLED, PATIENCE
from tests.clients.gemini_cli import SETTINGS
from tests.server.wire import upstream_table
from tests.support.admin import AS_ADMIN, issue, with_admin
from tests.support.samples import chat_stream

# What makes each answer one prompt and leave, in place of someone at its terminal.
ONE_PROMPT = {"claude": "-p Hi", "gemini": "-p Hi"}


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    with with_admin("[clients.team]\n" + upstream_table("a", shared_upstream.url)) as running:
        yield running


def lines_for(command, gateway, **blanks):
    page = gateway.http.get("/admin/keys/new", headers=AS_ADMIN).text
    page = re.sub(r'<span data-fill="(origin|secret|model)"></span>', lambda blank: blanks[blank[1]], page)
    [lines] = [each for each in re.findall("<pre>(.*?)</pre>", page, re.DOTALL) if f"\n{command} " in each]
    return html.unescape(lines)


@pytest.mark.parametrize("command", ONE_PROMPT)
def test_the_lines_get_an_answer(command, gateway, upstream, environment, outside):
    upstream.play(chat_stream(["Pasted", " well."]))
    secret = issue(gateway, command)["key"]
    lines = lines_for(command, gateway, origin=gateway.url, secret=secret, model="a/m")
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".gemini").mkdir()
        Path(home, ".gemini/settings.json").write_text(json.dumps(SETTINGS))
        own = {
            "HOME": home,
            "TMPDIR": home,
            "PATH": f"{INSTALLED}/js/node_modules/.bin:{environment['PATH']}",
        }
        done = subprocess.run(
            ["bash", "-c", f"{lines} {ONE_PROMPT[command]}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=environment | own | dict.fromkeys(CLAUDE_CODE_OFF, "1") | {"GEMINI_CLI_NO_RELAUNCH": "true"},
            cwd=home,
            timeout=PATIENCE,
        )
    assert (done.returncode, done.stdout.strip()) == (0, "Pasted well."), done.stderr
    assert not outside.requests
