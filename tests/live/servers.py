"""The model servers that targets.mk installs, each on a free loopback port and with one thread."""

import socket
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.support.gateway import ENVIRONMENT, wait_for

HERE = Path(__file__).parent
CACHE = HERE.parents[1] / ".cache" / "live"
GGUF = CACHE / "smol.gguf"
MODEL = "smol"


class ModelServer:
    """Keeps its port when it is killed and started again, so that the gateway's settings stay true."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=300, trust_env=False)
        self.env = ENVIRONMENT | {"OMP_NUM_THREADS": "1"}
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._log.close()

    def start(self):
        """Unless it is running."""
        if not self._process:
            self._process = psutil.Popen(
                self.command, env=self.env, stdout=self._log, stderr=subprocess.STDOUT
            )
            wait_for(self._is_ready, 120)

    def kill(self):
        """With no chance to say goodbye. Ollama runs the model in a child, which would live on."""
        process, self._process = self._process, None
        if process and process.poll() is None:
            for member in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            process.wait()

    def _is_ready(self):
        if self._process.poll() is not None:
            self._log.seek(0)
            raise RuntimeError(f"{self.command[0]} ended:\n{self._log.read().decode(errors='replace')}")
        try:
            return self.http.get("/v1/models").is_success
        except httpx.TransportError:
            return False


class LlamaCpp(ModelServer):
    def __init__(self, *flags):
        super().__init__()
        self.command = [
            *(CACHE / "llama/bin/llama-server", "--offline", "--no-ui", "--threads", "1"),
            *("--host", "127.0.0.1", "--port", str(self.port), "--embeddings", "--pooling", "mean"),
            *("--model", GGUF, "--alias", MODEL, "--chat-template-file", HERE / "chat-template.jinja"),
            # A reused prompt changes the rounding, and with it the answer at temperature 0.
            *("--ctx-size", "2048", "--parallel", "1", "--no-cache-prompt", *flags),
        ]


class Ollama(ModelServer):
    program = CACHE / "ollama/bin/ollama"

    def __init__(self):
        super().__init__()
        self.command = [self.program, "serve"]
        self.env |= {
            "HOME": str(CACHE / "ollama-home"),
            "OLLAMA_HOST": f"127.0.0.1:{self.port}",
            "OLLAMA_NO_CLOUD": "1",
            "OLLAMA_NEW_ENGINE": "1",
        }
