"""The installed `ssegate` command, as a real process."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from functools import cached_property
from pathlib import Path

import httpx

COMMAND = str(Path(sys.executable).with_name("ssegate"))
# No keys, proxies or cloud credentials of whoever runs the tests, and no look-up of a metadata service.
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "HOME": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "NO_GCE_CHECK": "true",
}


def wait_for(condition, seconds=20):
    """The first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.01)
    return value


class Gateway:
    """`with Gateway(toml):` serves on a free port, unless `env` names one."""

    def __init__(self, config="", env=None):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        (self.folder / "config.toml").write_text(config)
        self._env = ENVIRONMENT | {"SSEGATE_SERVER__PORT": "0"} | (env or {})

    def __enter__(self):
        with (self.folder / "out").open("wb") as out, (self.folder / "log").open("wb") as log:
            command = [COMMAND, "serve", "--config", "config.toml"]
            self.process = subprocess.Popen(command, cwd=self.folder, env=self._env, stdout=out, stderr=log)
        try:
            self.url = wait_for(self._address, 60)
            self.http = httpx.Client(base_url=self.url, timeout=30, trust_env=False)
            self.http.get("/healthz").raise_for_status()
        except BaseException:
            self.process.kill()
            raise
        return self

    def __exit__(self, *_):
        self.http.close()
        self.process.terminate()
        try:
            self.process.wait(3)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self._folder.cleanup()

    @cached_property
    def openai(self):
        from openai import DefaultHttpxClient, OpenAI  # Slow to import, and many tests do without it.

        http = DefaultHttpxClient(trust_env=False)
        return OpenAI(
            base_url=f"{self.url}/v1", api_key="unused", max_retries=0, timeout=30, http_client=http
        )

    @property
    def output(self):
        return (self.folder / "out").read_text()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def log_line(self, request_id):
        def find():
            return [line for line in self.log.splitlines(True) if request_id in line and line.endswith("\n")]

        [line] = wait_for(find)
        return json.loads(line)

    def ask_probe(self, worker=None):
        """The numbers that a test's `sitecustomize` prints at SIGUSR1, after the word `probe`."""

        def reports():
            return re.findall(r"probe ([\d ]+)\n", self.output)

        seen = len(reports())
        (worker or self.process).send_signal(signal.SIGUSR1)
        return tuple(map(int, wait_for(lambda: reports()[seen:])[0].split()))

    def _address(self):
        assert self.process.poll() is None, self.log
        found = re.search(r"listening on (\S+)\n", self.output)
        return found and found[1]
