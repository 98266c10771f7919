"""Each kind of store, for one test. Valkey takes part if VALKEY_SERVER names it, as in `make test-store`."""

import asyncio
import os
import signal
import socket
import sqlite3
import subprocess
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from types import SimpleNamespace

import pytest

from app.settings.store import StoreSettings
from tests.support.gateway import wait_for

VALKEY_SERVER = os.environ.get("VALKEY_SERVER")
SHARED = ["sqlite", *(["valkey"] if VALKEY_SERVER else [])]
KINDS = ["memory", *SHARED]
needs_valkey = pytest.mark.skipif(not VALKEY_SERVER, reason="`make test-store` runs it")


class Memory:
    fields = None

    def __init__(self, folder):
        pass

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @property
    def settings(self):
        return self.fields and StoreSettings(**self.fields)

    @property
    def toml(self):
        lines = [f'{name} = "{value}"\n' for name, value in (self.fields or {}).items()]
        return "".join(["[store]\n", *lines]) if lines else ""


class Sqlite(Memory):
    def __init__(self, folder):
        self.path = folder / "ssegate.db"
        self.fields = {"path": self.path}

    @contextmanager
    def hung(self):
        with closing(sqlite3.connect(self.path, timeout=20, isolation_level=None)) as database:
            database.execute("BEGIN IMMEDIATE")
            yield

    def set_version(self, version):
        with closing(sqlite3.connect(self.path)) as database:
            database.execute(f"PRAGMA user_version = {version}")


class Valkey(Memory):
    def __init__(self, folder, *options):
        self._folder, self._options = folder, options
        # Bound and never listening, so that no one else takes the port while the server is down.
        self._reserved = socket.socket()
        self._reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self._reserved.bind(("127.0.0.1", 0))
        self.port = self._reserved.getsockname()[1]
        self.fields = {"url": f"redis://127.0.0.1:{self.port}"}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop(signal.SIGKILL)
        self._reserved.close()

    def start(self):
        command = [VALKEY_SERVER, "--bind", "127.0.0.1", "--port", str(self.port), "--appendonly", "yes"]
        self._process = subprocess.Popen(
            [*command, "--save", "", *self._options], cwd=self._folder, stdout=subprocess.DEVNULL
        )
        wait_for(self._answers)

    def stop(self, how=signal.SIGTERM):
        self._process.send_signal(how)
        self._process.wait()

    @contextmanager
    def hung(self):
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def command(self, *words):
        from redis import Redis

        with Redis("127.0.0.1", self.port) as redis:
            return redis.execute_command(*words)

    def set_version(self, version):
        self.command("SET", "ssegate:schema", version)

    def follow(self, primary):
        self.command("REPLICAOF", "127.0.0.1", primary.port)
        wait_for(lambda: self.command("INFO")["master_link_status"] == "up")

    def fail_over_to(self, replica):
        """The two change roles. Connections to this one stay open."""
        wait_for(lambda: self.command("INFO")["slave0"]["state"] == "online")
        self.command("FAILOVER", "TO", "127.0.0.1", replica.port)
        wait_for(
            lambda: (self.command("INFO")["role"], replica.command("INFO")["role"]) == ("slave", "master")
        )

    def _answers(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)) as connection:
            connection.sendall(b"PING\r\n")
            return connection.recv(100).startswith((b"+PONG", b"-NOAUTH"))


@asynccontextmanager
async def switchable_address(port):
    """As with a name in DNS, a change of its `port` moves new connections and leaves the open ones."""

    async def copy(reader, writer):
        with closing(writer), suppress(OSError):
            while piece := await reader.read(65536):
                writer.write(piece)

    async def connect(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", address.port)
        await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

    with closing(await asyncio.start_server(connect, "127.0.0.1", 0)) as server:
        address = SimpleNamespace(port=port, url=f"redis://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        yield address


def a_store(kind, folder):
    return {"memory": Memory, "sqlite": Sqlite, "valkey": Valkey}[kind](folder)


@pytest.fixture(params=KINDS)
def place(request, tmp_path):
    with a_store(request.param, tmp_path) as store:
        yield store


@pytest.fixture(params=SHARED)
def shared_place(request, tmp_path):
    with a_store(request.param, tmp_path) as store:
        yield store


@pytest.fixture
def anyio_backend():
    return "asyncio"
