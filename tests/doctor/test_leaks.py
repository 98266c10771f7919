"""`inspect` and `probe` on an answer whose tool call came as text."""

import json

import pytest

from tests.open_models.writing import WRITERS
from tests.support.protocols import Written, chat

QWEN = WRITERS["Qwen XML"]([("get_weather", {"city": "Paris"})])


@pytest.mark.parametrize("written", [Written(text=["So: ", *QWEN]), Written(reasoning=[QWEN], text=["\n"])])
def test_inspect_names_the_family_and_both_cures(verdict, written):
    found = verdict(chat(written))
    said = " ".join(found["completion"]["findings"])
    assert found["summary"] == "the stream is valid, but its tool call came as text"
    assert all(
        words in said for words in ("Qwen XML", "--tool-call-parser qwen3_coder", 'leaked_calls = "lift"')
    )


@pytest.mark.parametrize(
    "written",
    [
        Written(text=[f"```\n{QWEN}"]),
        Written([QWEN], ["No need."]),
        Written(text=[QWEN], calls=[("f", ["{}"])]),
    ],
)
def test_inspect_does_not_take_other_markup_for_a_leak(verdict, written):
    assert "markup" not in json.dumps(verdict(chat(written)))


def test_probe_offers_a_tool_and_its_capture_keeps_the_gateways_error(ssegate, upstream, tmp_path):
    (config := tmp_path / "c.toml").write_text(
        f'[upstreams.gpu]\nvendor = "vllm"\nbase_url = "{upstream.url}"'
    )
    upstream.play(chat(Written(text=[QWEN])))
    probed = ssegate("probe", "gpu/m", "--tools", "--config", config, "--save", tmp_path / "saved.jsonl")
    assert upstream.requests[0].json["tools"][0]["function"]["name"] == "get_weather"
    for result in (probed, ssegate("inspect", tmp_path / "saved.jsonl")):
        assert result.exit_code == 1
        assert "upstream_leaked_call" in result.stdout and "qwen3_coder" in result.stdout
