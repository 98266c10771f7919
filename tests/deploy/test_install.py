"""The ways to install that the docs give, each into a new environment outside the checkout."""

import sys

import pytest

from tests.deploy.tools import ROOT, run
from tests.server.wire import ask, is_whole
from tests.support import gateway as rig
from tests.support.admin import check_console_is_served, with_admin


def wheel(pip, folder):
    run(pip, "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    [built] = folder.glob("ssegate-*.whl")
    return built


def last_commit(pip, folder):
    return f"git+{ROOT.as_uri()}"


@pytest.mark.parametrize("source", [wheel, last_commit])
def test_the_command_serves_its_demo_from_a_folder_with_an_app_of_its_own(source, tmp_path, monkeypatch):
    run(sys.executable, "-m", "venv", tmp_path / "venv")
    pip = tmp_path / "venv/bin/pip"
    run(pip, "install", source(pip, tmp_path))
    monkeypatch.setattr(rig, "COMMAND", tmp_path / "venv/bin/ssegate")

    gateway = with_admin(server="workers = 2")
    for package in ("app", "adapters"):
        (gateway.folder / package).mkdir()
        (gateway.folder / package / "__init__.py").write_text("raise SystemExit('the wrong package')")
    with gateway:
        assert is_whole(ask(gateway, "demo/text").text)
        assert "naïve, 你好, 🌍" in ask(gateway, "demo/text", stream=False).text
        assert gateway.http.get("/v1/usage").status_code == 200
        check_console_is_served(gateway.http)
    assert list(tmp_path.glob("venv/lib/*/site-packages/app/store/counts/report.lua"))
