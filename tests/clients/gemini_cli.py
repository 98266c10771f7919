"""`gemini -p` with one prompt, in an empty home. It may run any tool, in the folder that it is given."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.clients.clients import INSTALLED, PATIENCE

SETTINGS = {
    "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
    "privacy": {"usageStatisticsEnabled": False},
    "telemetry": {"enabled": False},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "tools": {"useRipgrep": False},  # It would download that.
}


def run_gemini_cli(environment, url, key, model, folder):
    with tempfile.TemporaryDirectory() as home:
        Path(home, ".gemini").mkdir()
        Path(home, ".gemini/settings.json").write_text(json.dumps(SETTINGS))
        own = {"HOME": home, "TMPDIR": home, "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": key}
        chosen = ["-m", model] if model else []
        return subprocess.run(
            [INSTALLED / "js/node_modules/.bin/gemini", *chosen, "--approval-mode", "yolo", "-p", "Go."],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            env=environment | own | {"GEMINI_CLI_NO_RELAUNCH": "true"},
            cwd=folder,
            timeout=PATIENCE,
        )
