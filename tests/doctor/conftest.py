import json

import pytest
from click.testing import CliRunner

from app.cli import main


@pytest.fixture
def ssegate(clean_environment):
    """The command, in this process. `content` is its standard input."""

    def run(*arguments, content=b""):
        return CliRunner().invoke(main, list(map(str, arguments)), input=content, catch_exceptions=False)

    return run


@pytest.fixture
def verdict(ssegate):
    """What `inspect --json` says of a file's content, with the boundaries by name."""

    def run(content, vendor="openai"):
        result = ssegate("inspect", "-", "--json", *(["--vendor", vendor] if vendor else []), content=content)
        assert result.stdout, result.stderr
        found = json.loads(result.stdout)
        assert result.exit_code == {"clean": 0, "repaired": 3, "broken": 1}[found["outcome"]]
        return found | {boundary["name"]: boundary for boundary in found["boundaries"]}

    return run
