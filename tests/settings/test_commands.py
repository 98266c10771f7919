import json
import shlex
import socket
from importlib.metadata import version

import pytest
from click.testing import CliRunner

from app.cli import main
from tests.support.gateway import Gateway

pytestmark = pytest.mark.usefixtures("clean_environment")


def ssegate(*arguments, **variables):
    return CliRunner().invoke(main, arguments, env=variables, catch_exceptions=False)


def test_version():
    assert ssegate("--version").output.startswith(f"ssegate {version('ssegate')} (")


def test_check_lists_the_upstreams_and_hides_their_keys():
    outcome = ssegate("check", ANTHROPIC_API_KEY="sk-hidden")
    assert outcome.exit_code == 0 and "sk-hidden" not in outcome.output
    assert "anthropic at https://api.anthropic.com, key from ANTHROPIC_API_KEY (default)" in outcome.output


@pytest.mark.parametrize("command", ["check", "serve"])
def test_unusable_settings_are_a_message_and_status_2(command, tmp_path):
    outcome = ssegate(command, "--config", str(tmp_path / "missing.toml"))
    assert outcome.exit_code == 2 and "missing.toml cannot be read" in outcome.output


def test_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = ssegate("serve", SSEGATE_SERVER__PORT=str(taken.getsockname()[1]))
    assert outcome.exit_code == 1 and "SSEGATE_SERVER__PORT" in outcome.output


def test_the_curl_line_that_start_up_prints_works():
    with Gateway() as gateway:
        words = shlex.split(gateway.output.splitlines()[-1])
        response = gateway.http.post(words[2], json=json.loads(words[-1]))
    assert words[0] == "curl" and response.text.endswith("data: [DONE]\n\n")


def test_the_curl_line_names_no_wildcard():
    aliases = 'aliases = { "gpt-*" = "local/gpt-*", small = "local/qwen3" }'
    with Gateway(f'{aliases}\nupstreams.local = {{ vendor = "ollama" }}') as gateway:
        assert json.loads(shlex.split(gateway.output.splitlines()[-1])[-1])["model"] == "small"
