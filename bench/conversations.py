"""A stored conversation at ten times its length: its bytes, its next turn, and the streams beside that."""

import asyncio
import sqlite3
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from msgspec.json import decode

from bench import replies
from bench.apis import RESPONSES
from bench.cases import TEXT
from bench.client import Question
from bench.figures import PACED_EVENTS
from bench.gateways import ssegate_at
from bench.rig import History, Rig, warmed_up

USUAL_TURNS = 100
TURN = History([{"role": "user", "content": TEXT * 5}])
BRANCHES = 20  # The next turn is asked this often, from the same response.


async def measure(program: Path, turns: int, streams: int) -> tuple[int, float, list[float]]:
    """The bytes in SQLite, the next turn's CPU seconds, and the delays in ms of paced streams beside it."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "ssegate.db")
        product = ssegate_at(program, settings=f'[store]\npath = "{path}"\n[conversations]\nkeep = 3600')
        async with warmed_up(product, "anthropic") as rig:
            before, last = _stored_bytes(path), None
            for _ in range(turns):
                rig.check(answers := await rig.ask(_turn(rig, last)))
                last = decode(answers[0].body.rpartition(b"\ndata: ")[2])["response"]["id"]
            stored, next_turn = _stored_bytes(path) - before, _turn(rig, last)
            seconds = await rig.cpu_seconds_per_answer(next_turn, BRANCHES)

            paced = rig.question(replies.paced("openai", PACED_EVENTS))
            ordinary = asyncio.create_task(rig.ask(paced, streams, clients=streams, ramp=1))
            while not ordinary.done():
                rig.check(await rig.ask(next_turn))
            rig.check(answers := await ordinary)
    return stored, seconds, [delay for answer in answers for delay in answer.delays_ms()]


def _turn(rig: Rig, previous: str | None) -> Question:
    api = replace(RESPONSES, fields={**RESPONSES.fields, "previous_response_id": previous})
    return replace(rig, api=api).question(replies.burst("anthropic", 50), TURN)


def _stored_bytes(path: Path) -> int:
    with closing(sqlite3.connect(path)) as database:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return int(database.execute(query).fetchone()[0])
