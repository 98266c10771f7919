"""Gives a job to a real client, in a process of its own, and gathers what happened."""

import json
import shutil
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from string import Template

from tests.support.samples import CITY

DRIVERS = Path(__file__).with_name("drivers")
INSTALLED = Path(__file__).parents[2] / ".cache" / "clients"
PATIENCE = 180  # Seconds for one job, with the start of its process.
CLAUDE_CODE_OFF = (
    *("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "DISABLE_TELEMETRY"),
    *("DISABLE_ERROR_REPORTING", "DISABLE_AUTOUPDATER"),
)


@dataclass
class Job:
    client: str
    url: str
    key: str
    model: str
    prompts: tuple = ("What is the weather?",)  # One conversation: each follows the answer to the last.
    stream: bool = True
    tools: bool = False
    structured: bool = False
    idle_limit: float = 120
    # Without the options that docs/clients.md asks for in the Agents SDK and AI SDK.
    as_shipped: bool = False
    writable_folder: str = ""  # Where a coding agent works, if it may edit.


@dataclass
class Outcome:
    pieces: list = field(default_factory=list)
    calls: list = field(default_factory=list)  # The cities that the tool ran for.
    answer: object = None
    error: str | None = None


@contextmanager
def deadline(process):
    timer = threading.Timer(PATIENCE, process.kill)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()


class Driver:
    """A script in drivers/. It does many jobs, since importing the clients takes seconds."""

    def __init__(self, command, environment):
        pipe, home = subprocess.PIPE, environment["HOME"]
        self._process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=environment, cwd=home
        )

    def close(self):
        self._process.kill()
        self._process.communicate()

    def run(self, job, on_piece):
        print(json.dumps(asdict(job)), file=self._process.stdin, flush=True)
        outcome = Outcome()
        with deadline(self._process):
            for line in self._process.stdout:
                match json.loads(line):
                    case {"piece": ""}:
                        pass
                    case {"piece": piece}:
                        outcome.pieces.append(piece)
                        on_piece()
                    case {"call": city}:
                        outcome.calls.append(city)
                    case last:
                        return Outcome(outcome.pieces, outcome.calls, **last)
        raise AssertionError("The driver died, or was stopped for taking too long.")


def python_driver(environment):
    return Driver([INSTALLED / "python/bin/python", DRIVERS / "python_clients.py"], environment)


def node_driver(environment):
    script = shutil.copy(DRIVERS / "node_clients.mjs", INSTALLED / "js")  # Beside its node_modules.
    return Driver([INSTALLED / "node/bin/node", script], environment)


class Codex:
    """`codex exec`, once for each prompt, in an empty folder and its read-only sandbox unless it may edit."""

    def __init__(self, environment):
        self._environment = environment

    def run(self, job, on_piece):
        with (
            tempfile.TemporaryDirectory(dir=self._environment["HOME"]) as home,
            tempfile.TemporaryDirectory() as folder,
        ):
            config = Template((DRIVERS / "codex.toml").read_text())
            limit = int(job.idle_limit * 1000)
            Path(home, "config.toml").write_text(config.substitute(asdict(job), idle_limit_ms=limit))
            environment = self._environment | {"CODEX_HOME": home, "SSEGATE_KEY": job.key}
            command = [INSTALLED / "js/node_modules/.bin/codex", "exec", "--json", "--strict-config"]
            command += [
                "--skip-git-repo-check",
                "--sandbox",
                "workspace-write" if job.writable_folder else "read-only",
            ]
            if job.structured:
                (schema := Path(folder, "schema.json")).write_text(json.dumps(CITY))
                command += ["--output-schema", schema]
            for number, prompt in enumerate(job.prompts):
                done = subprocess.run(
                    [*command, *(["resume", "--last"] if number else []), prompt],
                    stdin=subprocess.DEVNULL,
                    stdout=subprocess.PIPE,
                    env=environment,
                    cwd=job.writable_folder or folder,
                    timeout=PATIENCE,
                )
        return self._outcome(done, job)

    def _outcome(self, done, job):
        outcome, text = Outcome(), None
        for line in done.stdout.splitlines():
            match json.loads(line):
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    pass
                case {"type": "item.completed", "item": {"type": "command_execution"} as command}:
                    outcome.calls.append(command["aggregated_output"].strip().removeprefix("Sunny in "))
                case {"type": "turn.completed"}:
                    outcome.answer = json.loads(text) if job.structured else text
                case {"type": "turn.failed", "error": {"message": message}}:
                    outcome.error = message
        assert (done.returncode == 0) == (outcome.error is None)
        return outcome


class ClaudeCode:
    """`claude -p` with one prompt, in an empty home. It may run Read, and Edit if the job says so."""

    def __init__(self, environment):
        self._environment = environment | dict.fromkeys(CLAUDE_CODE_OFF, "1")

    def run(self, job, on_piece):
        [prompt] = job.prompts
        command = [INSTALLED / "js/node_modules/.bin/claude", "-p", prompt]
        with tempfile.TemporaryDirectory() as home:
            settings = {
                "HOME": home,
                "ANTHROPIC_BASE_URL": job.url.removesuffix("/v1"),
                "ANTHROPIC_AUTH_TOKEN": job.key,
                "ANTHROPIC_MODEL": job.model,
                "CLAUDE_CODE_MAX_RETRIES": "0",
            }
            done = subprocess.run(
                [
                    *command,
                    "--allowedTools",
                    "Read,Edit" if job.writable_folder else "Read",
                    "--output-format",
                    "json",
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                env=self._environment | settings,
                cwd=job.writable_folder or home,
                timeout=PATIENCE,
            )
        report = json.loads(done.stdout)
        assert (done.returncode != 0) == report["is_error"]
        return Outcome(error=report["result"]) if report["is_error"] else Outcome(answer=report["result"])
