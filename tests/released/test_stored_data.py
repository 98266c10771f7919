"""What users keep from a release still opens whole. `record.py` had that release write it."""

import json
import subprocess
import tomllib
from pathlib import Path

import pytest
from pydantic import BaseModel, SecretStr

from app.settings.load import load_settings
from tests.released import vendors
from tests.support.gateway import COMMAND, ENVIRONMENT, Gateway
from tests.support.samples import HI

RELEASE = Path(__file__).with_name("c265553")
TURNS = [json.loads(line) for line in (RELEASE / "turns.jsonl").read_text().splitlines()]
each_turn = pytest.mark.parametrize("turn", TURNS, ids=lambda turn: f"{turn['vendor']}, {turn['way']}")
each_capture = pytest.mark.parametrize(
    "capture", sorted(RELEASE.glob("*.capture")), ids=lambda path: path.stem
)


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    with Gateway(vendors.config(shared_upstream.url)) as running:
        yield running


def sent_to(vendor, turn, gateway, upstream):
    model, answer = vendors.ANSWERS[vendor]
    upstream.play(answer)
    reply = gateway.http.post(turn["route"], json=turn["request"] | {"model": f"{vendor}/{model}"})
    assert reply.status_code == 200, reply.text
    [request] = upstream.requests
    assert b"__sg1_" not in request.body
    return request


@each_turn
def test_packed_state_goes_back_to_its_vendor(turn, gateway, upstream):
    assert vendors.state_in(sent_to(turn["vendor"], turn, gateway, upstream).json) == turn["state"]


@each_turn
def test_packed_state_goes_to_no_other_vendor(turn, gateway, upstream):
    other = "gemini" if turn["vendor"] == "anthropic" else "anthropic"
    body = sent_to(other, turn, gateway, upstream).body.decode()
    assert vendors.SIGNATURE not in body and vendors.REDACTED not in body


def inspect(capture, *options):
    return subprocess.run(
        [COMMAND, "inspect", capture, *options], env=ENVIRONMENT, capture_output=True
    ).stdout


@each_capture
def test_a_capture_has_the_same_verdict(capture):
    def facts(text):
        """All but the sentences, which may be put better."""
        verdict = json.loads(text)
        boundaries = [(each["name"], each["status"], each["repairs"]) for each in verdict["boundaries"]]
        names = ("outcome", "vendor", "finish_reason", "timing", "last_event", "stopped_at")
        return [verdict[name] for name in names], boundaries, (verdict["error"] or {}).get("code")

    assert facts(inspect(capture, "--json")) == facts(capture.with_suffix(".verdict").read_bytes())


@each_capture
def test_a_capture_gives_the_same_answer(capture):
    def deltas(stream):
        chunks = [json.loads(line[6:]) for line in stream.splitlines() if line.startswith(b"data: {")]
        found = [choice["delta"] for chunk in chunks for choice in chunk.get("choices", ())]
        for call in (call for delta in found for call in delta.get("tool_calls", ())):
            call.pop("id", None)  # A new one may be packed in a newer way.
        return found

    released = deltas(capture.with_suffix(".output").read_bytes())
    assert released and deltas(inspect(capture, "--output", "openai")) == released


@pytest.fixture
def settings(clean_environment):
    clean_environment.update(tomllib.loads((RELEASE / "variables.toml").read_text()))
    return load_settings(RELEASE / "config.toml")


def plain(value):
    if isinstance(value, BaseModel):
        return plain(vars(value))
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, Path):
        return str(value.relative_to(RELEASE))
    return value.get_secret_value() if isinstance(value, SecretStr) else value


def only(names, values):
    """`values`, less the settings that the file does not name."""
    return {name: only(names[name], values[name]) for name in names} if isinstance(names, dict) else values


def test_every_setting_keeps_its_value(settings):
    written = tomllib.loads((RELEASE / "config.toml").read_text())
    del written["aliases"]
    written["server"]["client_keys"].append("client-key-from-a-file")
    written["clients"]["bot"]["keys"].append("bot-key-from-a-variable")
    written["clients"]["batch"]["keys"] = ["batch-key-from-a-file"]
    written["upstreams"]["claude"]["api_key"] = "vendor-key-from-a-variable"
    written["upstreams"]["local"]["api_key"] = "vendor-key-from-a-file"
    assert only(written, plain(settings)) == written


def test_aliases_keep_their_targets_and_their_order(upstream):
    aliases = tomllib.loads((RELEASE / "config.toml").read_text())["aliases"]
    lines = [f"aliases.{name} = {json.dumps(targets)}" for name, targets in aliases.items()]
    for name in ("claude", "local"):
        lines.append(f'upstreams.{name} = {{ vendor = "openai-compatible", base_url = "{upstream.url}" }}')
    upstream.play(b"{}", status=404)
    with Gateway("\n".join(lines)) as gateway:
        for name in aliases:
            gateway.http.post("/v1/chat/completions", json={"model": name, "messages": HI})
    asked = [request.json["model"] for request in upstream.requests]
    assert asked == ["claude-haiku-4-5", "claude-sonnet-4-5", "qwen3"]
