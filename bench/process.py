"""A gateway's process, on a core of its own, and what Linux says that it has used."""

import os
import platform
import re
import resource
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from bench.gateways import Product
from bench.tls import AUTHORITY, TRUSTED_FILE

START_SECONDS = 300
CORES = sorted(os.sched_getaffinity(0))


def prepare_machine(open_streams: int) -> None:
    if len(CORES) < 2:
        raise SystemExit("The benchmark needs two cores: one for the gateway and one for its load.")
    os.sched_setaffinity(0, CORES[-1:])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most_files < (needed := 2 * open_streams + 256):
        raise SystemExit(f"The benchmark needs {needed} open files. Raise `ulimit -Hn`, or lower --scale.")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))


def hardware() -> str:
    cpu = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return (
        f"{cpu[1] if cpu else platform.machine()}, {len(CORES)} cores, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB; "
        f"Linux {platform.release()}, Python {platform.python_version()}"
    )


class Process:
    def __init__(self, pid: int, port: int, log: Path) -> None:
        self.pid = pid
        self.port = port
        self.log = log

    def cpu_seconds(self) -> float:
        """Of all threads, from the clock that clock_getcpuclockid(3) names. /proc counts only 10 ms ticks."""
        return time.clock_gettime(~self.pid << 3 | 2)

    def memory_bytes(self) -> int:
        return self._status("VmRSS")

    def peak_memory_bytes(self) -> int:
        return self._status("VmHWM")

    def reset_peak_memory(self) -> None:
        Path(f"/proc/{self.pid}/clear_refs").write_text("5")

    def _status(self, name: str) -> int:
        after_name = Path(f"/proc/{self.pid}/status").read_text().partition(f"{name}:")[2]
        return int(after_name.split()[0]) * 1024


@contextmanager
def running(product: Product, upstream: str, core: int = CORES[0]) -> Iterator[Process]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        launch = product.launch(probe.getsockname()[1], upstream)
    with tempfile.TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        for name, content in launch.files.items():
            Path(folder, name).write_text(content)
        AUTHORITY.cert_pem.write_to_path(trusted := f"{folder}/{TRUSTED_FILE}")
        # None of the caller's keys or proxies, and no look-up of a cloud's metadata service.
        env = {"PATH": os.environ["PATH"], "HOME": folder, "AWS_EC2_METADATA_DISABLED": "true"}
        env |= {"SSL_CERT_FILE": trusted} | launch.env
        # Pinned from its start, so that a runtime sizes its thread pool for the one core.
        command = ["taskset", "--cpu-list", str(core), *launch.command]
        process = psutil.Popen(command, cwd=folder, env=env, stdout=log, stderr=subprocess.STDOUT)
        try:
            if not (port := _listening_port(process)):
                raise SystemExit(f"{Path(log.name).read_text()[-2000:]}\n{product.name} did not start.")
            yield Process(process.pid, port, Path(log.name))
        finally:
            if process.poll() is None:
                process.kill()
                process.wait()


def _listening_port(process: psutil.Popen) -> int | None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        for connection in process.net_connections("tcp"):
            if connection.status == psutil.CONN_LISTEN:
                return int(connection.laddr.port)
        time.sleep(0.05)
    return None
