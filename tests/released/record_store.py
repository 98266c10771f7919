"""Has a release write a store of each kind, with spend and stored answers. The upstream is a script.

    export VALKEY_SERVER=valkey-server
    python -m tests.released.record_store RELEASE/.venv/bin/ssegate tests/released/NAME

Run it once for each release. What an earlier one wrote is never written again.
"""

import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.server.wire import CHAT, bearer, upstream_table
from tests.support import gateway as process
from tests.support.gateway import ENVIRONMENT, Gateway, wait_for
from tests.support.samples import DONE, HI, chunk, sse
from tests.support.stores import Sqlite, Valkey
from tests.support.upstream import Upstream

ANSWER = chunk("Hi", finish="stop") + sse({"usage": {"prompt_tokens": 100, "completion_tokens": 150}}) + DONE
SETTINGS = """
resume.keep = 1e7
prices."main/m" = { input = 1000, output = 2000 }
clients.team = { keys = ["team"], budget_usd = 10, requests_per_minute = 100 }
clients.other = { keys = ["other"] }
"""


def a_gateway(upstream, place):
    return Gateway(SETTINGS + upstream_table("main", upstream.url) + place.toml)


def resumable_answer(gateway, last_event_id=None):
    body, headers = {"model": "main/m", "messages": HI, "stream": True}, {"idempotency-key": "kept"}
    headers |= {"last-event-id": last_event_id} if last_event_id else {}
    return gateway.http.post(CHAT, json=body, headers=bearer("team") | headers).raise_for_status().text


def response(gateway, response_id):
    return gateway.http.get(f"/v1/responses/{response_id}", headers=bearer("team")).raise_for_status().json()


def usage(gateway, period):
    command = [
        process.COMMAND,
        "usage",
        "--json",
        "--period",
        period,
        "--config",
        gateway.folder / "config.toml",
    ]
    return json.loads(subprocess.check_output(command, env=ENVIRONMENT))


def use(upstream, place):
    """Returns what the release itself says of its store."""
    with a_gateway(upstream, place) as gateway:
        body = {"model": "main/m", "input": "Hi", "background": True}
        response_id = gateway.http.post("/v1/responses", json=body, headers=bearer("team")).json()["id"]
        wait_for(lambda: response(gateway, response_id)["status"] == "completed")
        answer = resumable_answer(gateway)
        for model in ("main/m", "main/no price"):
            gateway.http.post(
                CHAT, json={"model": model, "messages": HI}, headers=bearer("other")
            ).raise_for_status()
        time.sleep(1)
        periods = [time.strftime(form, time.gmtime()) for form in ("%Y-%m", "%Y-%m-%d")]
        spend = {period: usage(gateway, period) for period in periods}
        return {"spend": spend, "answer": answer, "response": response(gateway, response_id)}


def commands_that_restore(valkey):
    """In place of a snapshot, which another version of the server may not read. Bytes are as Latin-1."""
    for key in sorted(valkey.command("KEYS", "*")):
        match valkey.command("TYPE", key):
            case b"string":
                words = [b"SET", key, valkey.command("GET", key)]
            case b"hash":
                words = [
                    b"HSET",
                    key,
                    *(word for pair in valkey.command("HGETALL", key).items() for word in pair),
                ]
            case _:
                members = valkey.command("ZRANGE", key, 0, -1, "WITHSCORES")
                words = [b"ZADD", key, *(word for name, score in members for word in (b"%r" % score, name))]
        yield [word.decode("latin-1") for word in words]


if __name__ == "__main__":
    process.COMMAND, folder = sys.argv[1], Path(sys.argv[2])
    with Upstream() as upstream, tempfile.TemporaryDirectory() as scratch, Valkey(Path(scratch)) as valkey:
        upstream.play(ANSWER)
        said = {"sqlite": use(upstream, sqlite := Sqlite(Path(scratch))), "valkey": use(upstream, valkey)}
        shutil.copy(sqlite.path, folder)
        (folder / "valkey.jsonl").write_text(
            "".join(f"{json.dumps(c)}\n" for c in commands_that_restore(valkey))
        )
        (folder / "said.json").write_text(json.dumps(said, indent=1) + "\n")
