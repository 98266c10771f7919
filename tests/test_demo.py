import asyncio

import pytest

from app.apis import APIS
from app.doctor.probe import Probe
from app.settings.load import load_settings
from app.upstream import demo
from app.upstream.caller import Caller
from tests.support.offline import read
from tests.support.samples import HI, call, result


@pytest.fixture
def ask(clean_environment, monkeypatch):
    monkeypatch.setattr(demo, "PACE", 0)
    monkeypatch.setattr(demo, "SILENCE", 0.05)

    def run(model, messages=HI):
        probe = Probe(lambda delta: None)
        body = {"model": f"demo/{model}", "messages": messages, "stream": True}
        asyncio.run(probe.run(load_settings(), APIS["/v1/chat/completions"], body, {}, Caller()))
        return probe, read(demo.SETTINGS.vendor, probe.capture.body, status=probe.capture.head.status)

    return run


def test_its_text_says_what_it_is_and_is_cut_inside_characters(ask):
    probe, answer = ask("text")
    assert (answer.text, answer.finish, answer.repairs) == (demo.LABEL + demo.MODELS["text"], "stop", {})
    assert sum(data[-1] >= 0xC0 for _, data in probe.capture.reads) == 4


def test_it_calls_a_tool_and_then_takes_the_result(ask):
    assert ask("tool")[1].calls == [("get_weather", '{"city": "Zürich"}')]
    _, answer = ask("tool", [*HI, {"role": "assistant", "tool_calls": [call("a")]}, result("a")])
    assert (answer.calls, answer.finish) == ([], "stop")
    assert "tool's result" in answer.text


def test_it_goes_on_after_its_silence(ask):
    probe, answer = ask("silence")
    assert answer.text.endswith("Here is the rest.") and probe.capture.ending.at >= 0.04


def test_its_cut_is_an_error_after_the_text(ask):
    probe, answer = ask("cut")
    assert (probe.error.code, probe.capture.ending.end) == ("upstream_truncated", "cut")
    assert answer.text.endswith("the answer is")


def test_an_unknown_model_is_told_the_known_ones(ask):
    error = ask("other")[0].error
    assert error.status == 404 and "text, tool, silence, cut" in error.message
