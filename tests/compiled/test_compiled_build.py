"""`make test-compiled` runs these, and the usual tests, on the compiled build."""

import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from tests.compiled import odd_requests, odd_streams
from tests.support.gateway import COMMAND, ENVIRONMENT

ROOT = Path(__file__).parents[2]


def test_the_listed_modules_run_compiled():
    hook = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
    names = [path.removesuffix(".py").replace("/", ".") for path in hook["hooks"]["custom"]["modules"]]
    assert {Path(import_module(name).__file__).suffix for name in names} == {".so"}
    assert b"(compiled" in subprocess.check_output([COMMAND, "--version"], env=ENVIRONMENT)


@pytest.mark.parametrize("cases", [odd_streams, odd_requests], ids=["streams", "requests"])
def test_both_builds_treat_a_value_of_the_wrong_type_alike(cases):
    """Compiled code checks annotations as it runs, so it may refuse JSON that the source takes."""
    command = [sys.executable, "-m", cases.__name__]  # In the checkout, this finds the sources first.
    from_source = subprocess.check_output(command, cwd=ROOT, env=ENVIRONMENT, text=True).splitlines()
    pairs = list(zip(from_source, cases.results(), strict=True))
    assert len(pairs) > 1000
    assert [pair for pair in pairs if pair[0] != pair[1]] == []
