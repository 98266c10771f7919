"""A store that a release wrote opens whole. `tests/released/record_store.py` had that release write it."""

import asyncio
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from app.accounting import reports
from app.store import counts, open_store
from tests.released.record_store import a_gateway, response, resumable_answer
from tests.support.stores import Sqlite

RELEASE = Path(__file__).parents[1] / "released" / "7a3ff5a"


@pytest.fixture
def said(shared_place):
    """Puts the release's store in place, with its answers' time to expire put off."""
    tomorrow = time.time() + 86400
    if is_sqlite := isinstance(shared_place, Sqlite):
        shutil.copy(RELEASE / "ssegate.db", shared_place.path)
        with closing(sqlite3.connect(shared_place.path)) as database, database:
            database.execute("UPDATE answers SET expires = ?", (tomorrow,))
    else:
        for line in (RELEASE / "valkey.jsonl").read_text().splitlines():
            shared_place.command(*(word.encode("latin-1") for word in json.loads(line)))
        for answer in shared_place.command("ZRANGE", "ssegate:answer-expiry", 0, -1):
            shared_place.command("ZADD", "ssegate:answer-expiry", tomorrow, answer)
    return json.loads((RELEASE / "said.json").read_text())["sqlite" if is_sqlite else "valkey"]


def test_its_spend_is_all_there(shared_place, said):
    async def check():
        store = open_store(shared_place.settings)
        for period, old_rows in said["spend"].items():
            for by in (["client", "model"], ["day", "user", "client", "model"]):
                rows = await reports.rows(store, period, by)
                assert [{name: row[name] for name in old_rows[0]} for row in rows] == old_rows
            assert await counts.spent(store, [("team", [period])]) == [8 * 10**8]
        await store.close()

    asyncio.run(check())


def test_its_answers_are_all_there(shared_place, said, upstream):
    with a_gateway(upstream, shared_place) as gateway:
        assert resumable_answer(gateway) == said["answer"]
        _, second, rest = said["answer"].split("\n\n", 2)
        assert resumable_answer(gateway, second.partition("\n")[0].removeprefix("id: ")) == rest
        assert response(gateway, said["response"]["id"]) == said["response"]
    assert not upstream.requests
