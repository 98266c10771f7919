"""Has a release write what users keep: packed ids and captures. The upstreams are scripts.

    python -m tests.released.record RELEASE/.venv/bin/ssegate tests/released/NAME

Run it once for each release. What an earlier one wrote is never written again.
"""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

from tests.released import vendors
from tests.support import gateway as process
from tests.support.gateway import ENVIRONMENT, Gateway, wait_for
from tests.support.samples import HI, WEATHER, chunk
from tests.support.upstream import CUT, Upstream

CHAT, RESPONSES = "/v1/chat/completions", "/v1/responses"


def next_turns(gateway, model):
    """For each way that a client keeps state: the route, and the request that brings the tool's result."""

    def ask(route, body):
        return gateway.http.post(route, json=body).raise_for_status().json()

    body = {"model": model, "messages": HI, "tools": [WEATHER], "reasoning_effort": "low"}
    [call] = ask(CHAT, body)["choices"][0]["message"]["tool_calls"]
    result = {"role": "tool", "tool_call_id": call["id"], "content": "Sunny"}
    yield "chat id", CHAT, body | {"messages": [*HI, {"role": "assistant", "tool_calls": [call]}, result]}

    tool = {"type": "function", **WEATHER["function"]}
    body = {"model": model, "input": HI, "tools": [tool], "reasoning": {"effort": "low"}}
    for way, include in (("responses id", []), ("reasoning item", ["reasoning.encrypted_content"])):
        *before, call = ask(RESPONSES, body | {"include": include})["output"]
        kept = [item for item in before if include and item["type"] == "reasoning"]
        result = {"type": "function_call_output", "call_id": call["call_id"], "output": "Sunny"}
        yield way, RESPONSES, body | {"include": include, "input": [*HI, *kept, call, result]}


def record_turns(upstream, folder):
    with Gateway(vendors.config(upstream.url)) as gateway, (folder / "turns.jsonl").open("w") as file:
        for vendor, (model, answer) in vendors.ANSWERS.items():
            upstream.reset()
            upstream.play(answer)
            for way, route, body in next_turns(gateway, f"{vendor}/{model}"):
                gateway.http.post(route, json=body).raise_for_status()
                state = vendors.state_in(upstream.requests[-1].json)
                assert state, f"{vendor} got no state back from a {way}"
                turn = {"vendor": vendor, "way": way, "route": route, "request": body, "state": state}
                print(json.dumps(turn), file=file)


def record_captures(upstream, folder):
    """From `probe --save`, and from the server, which redacts. Beside each is the release's verdict."""
    wide = chunk("你好")
    cut = wide.index("好".encode()) + 1
    scripts = {
        "anthropic": [vendors.ANSWERS["anthropic"][1]],
        "bedrock": [vendors.ANSWERS["bedrock"][1]],
        "openai-compatible": [wide[:cut], 0.05, wide[cut:-2] + chunk("!"), 0.05, CUT],
    }
    with Gateway(vendors.config(upstream.url) + 'capture.folder = "kept"') as gateway:
        for vendor, steps in scripts.items():
            upstream.reset()
            upstream.play(*steps)
            path = folder / f"{vendor}.capture"
            run("probe", f"{vendor}/m", "--config", gateway.folder / "config.toml", "--save", path)
        gateway.http.post(CHAT, json={"model": "openai-compatible/m", "messages": HI, "stream": True})
        [kept] = wait_for(lambda: list(gateway.folder.glob("kept/*.jsonl")))
        (folder / "server.capture").write_bytes(kept.read_bytes())
    for path in folder.glob("*.capture"):
        path.with_suffix(".verdict").write_bytes(run("inspect", path, "--json").stdout)
        path.with_suffix(".output").write_bytes(run("inspect", path, "--output", "openai").stdout)


def check_config(folder):
    """The release writes no settings, but it must accept the file."""
    path = folder / "config.toml"
    variables = tomllib.loads((folder / "variables.toml").read_text())
    subprocess.run([process.COMMAND, "check", "--config", path], env=ENVIRONMENT | variables, check=True)


def run(*arguments):
    return subprocess.run([process.COMMAND, *arguments], env=ENVIRONMENT, stdout=subprocess.PIPE)


if __name__ == "__main__":
    process.COMMAND, folder = sys.argv[1], Path(sys.argv[2])
    check_config(folder)
    with Upstream() as upstream:
        record_turns(upstream, folder)
        record_captures(upstream, folder)
