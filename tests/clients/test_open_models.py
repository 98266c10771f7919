"""Coding agents on an open model whose server parses none of its calls."""

import pytest

from tests.clients.clients import Job
from tests.clients.conftest import KEY
from tests.open_models.writing import WRITERS
from tests.support.gateway import Gateway
from tests.support.protocols import Written, chat
from tests.support.samples import chunk
from tests.support.upstream import CUT

BEFORE, AFTER = "if a < b:\n    print('old')\n", "if a < b:\n    print('new & </parameter> \"x\"')\n"
DONE = "I changed it."


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    config = f'server.client_keys = ["{KEY}"]\n'
    for name, hold in (("streamed", "nothing"), ("held", "answer")):
        config += f'[upstreams.{name}]\nvendor = "vllm"\nbase_url = "{shared_upstream.url}"\n'
        config += f'stream = {{ leaked_calls = "lift", hold = "{hold}", retries = 2 }}\n'
    with Gateway(config) as running:
        yield running


def calls_of(agent, file):
    if agent == "codex":
        return [
            ("exec_command", {"cmd": f"cat {file.name}", "yield_time_ms": 30000}),
            ("exec_command", {"cmd": f"cat > {file.name} <<'END'\n{AFTER}END\n", "yield_time_ms": 30000}),
        ]
    return [
        ("Read", {"file_path": str(file), "limit": 10}),
        ("Edit", {"file_path": str(file), "old_string": BEFORE, "new_string": AFTER, "replace_all": False}),
    ]


def says(text):
    return chat(Written(text=[text[at : at + 7] for at in range(0, len(text), 7)]))


@pytest.fixture(params=["codex", "claude_code"])
def agent(request):
    return request.param


@pytest.fixture
def file(tmp_path):
    (path := tmp_path / "main.py").write_text(BEFORE)
    return path


@pytest.fixture
def edit(request, agent, gateway, file, outside):
    def edit(model):
        job = Job(agent, f"{gateway.url}/v1", KEY, model, ["Edit main.py."], writable_folder=str(file.parent))
        outcome = request.getfixturevalue(agent).run(job, None)
        assert (outcome.error, outcome.answer, file.read_text()) == (None, DONE, AFTER)
        assert not outside.requests, "The client reached for another host."

    return edit


@pytest.mark.parametrize("family", ["Qwen XML", "GLM 4.7", "Kimi K2", "DeepSeek V4"])
def test_an_agent_edits_a_file_though_every_call_leaks(edit, agent, file, upstream, family):
    for call in calls_of(agent, file):
        upstream.play(says("Next:\n" + WRITERS[family]([call])))
    upstream.play(says(DONE))
    edit("streamed/coder")
    assert len(upstream.requests) == 3
    assert b"print('old')" in upstream.requests[1].body


def test_an_agent_gets_past_a_cut_and_an_empty_answer_that_are_held(edit, agent, file, upstream):
    """The agents' own retries are off."""
    for call in calls_of(agent, file):
        markup = WRITERS["Qwen XML"]([call])
        upstream.play(chunk("A false start. " + markup[:60]), CUT)
        upstream.play(says(""))
        upstream.play(says(markup))
    upstream.play(says(DONE))
    edit("held/coder")
    assert len(upstream.requests) == 7
    assert b"false start" not in upstream.requests[-1].body
