"""Fails when a private part of uvicorn that we use has moved, or when a second file begins to use one."""

import ast
import inspect
import re
import tomllib
from importlib.metadata import version
from pathlib import Path

import pytest
import uvicorn
from packaging.requirements import Requirement
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol, RequestResponseCycle
from uvicorn.server import ServerState

from app.server.http import uvicorn_internals
from app.server.http.protocol import Protocol
from app.server.http.server import Server

ROOT = Path(__file__).parents[2]
PROTOCOL = "cycle flow headers loop parser pipeline retire transport url _unset_keepalive_if_required"
CYCLE = """chunked_encoding disconnected expected_content_length keep_alive message_event more_body
    response_complete response_started scope waiting_for_100_continue"""
USED = {
    HttpToolsProtocol: PROTOCOL,
    RequestResponseCycle: CYCLE,
    uvicorn.Server: "server_state _captured_signals",
    ServerState: "connections tasks",
}
# An override of a method that uvicorn no longer calls would fail in silence.
OVERRIDDEN = [
    (HttpToolsProtocol, "_start_asgi_task", HttpToolsProtocol),
    (HttpToolsProtocol, "on_response_complete", HttpToolsProtocol),
    (HttpToolsProtocol, "shutdown", uvicorn.Server),
    (uvicorn.Server, "_wait_tasks_to_complete", uvicorn.Server),
    (uvicorn.Server, "handle_exit", uvicorn.Server),
]


def members(kind):
    return {*vars(kind), *re.findall(r"self\.(\w+)\b[^=\n(]*= ", inspect.getsource(kind))}


@pytest.mark.parametrize("kind", USED)
def test_the_members_that_we_use_are_there(kind):
    assert set(USED[kind].split()) <= members(kind)


@pytest.mark.parametrize(("kind", "name", "caller"), OVERRIDDEN)
def test_the_methods_that_we_override_are_still_called_in_the_same_way(kind, name, caller):
    ours = uvicorn_internals.BaseServer if kind is uvicorn.Server else uvicorn_internals.BaseProtocol
    theirs = inspect.signature(getattr(kind, name))
    assert list(inspect.signature(vars(ours)[name]).parameters) == list(theirs.parameters)
    assert re.search(rf"(self|connection)\.{name}\b", inspect.getsource(caller))


@pytest.mark.parametrize(("ours", "theirs"), [(Protocol, HttpToolsProtocol), (Server, uvicorn.Server)])
def test_our_subclasses_keep_away_from_them(ours, theirs):
    nodes = ast.walk(ast.parse(inspect.getsource(ours)))
    used = {
        node.attr for node in nodes if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "self"
    }
    assert used & members(theirs) <= {"config", "data_received", "force_exit", "should_exit"}


def test_no_other_file_imports_them():
    importers = [path for path in ROOT.glob("app/**/*.py") if "from uvicorn." in path.read_text()]
    assert [path.name for path in importers] == ["uvicorn_internals.py"]


def test_uvicorn_is_held_to_the_minor_version_that_these_tests_ran_on():
    needs = map(Requirement, tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"])
    [bounds] = [need.specifier for need in needs if need.name == "uvicorn"]
    major, minor = map(int, version("uvicorn").split(".")[:2])
    assert [f"{major}.{minor + step}.0" in bounds for step in (-1, 0, 1)] == [False, True, False]
