"""A store that a release wrote opens whole. `tests/released/record_store.py` had that release write it."""

import asyncio
import json
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from msgspec import ValidationError, msgpack

from app.accounting import reports
from app.resume.head import Head, decode_head, encode_head
from app.store import counts, open_store
from tests.released.record_store import a_gateway, response, resumable_answer
from tests.support.stores import Sqlite

RELEASE = Path(__file__).parents[1] / "released" / "7a3ff5a"


@pytest.fixture
def said(shared_place):
    """Puts the release's store in place, with its answers' time to expire put off."""
    if is_sqlite := isinstance(shared_place, Sqlite):
        shutil.copy(RELEASE / "ssegate.db", shared_place.path)
        with closing(sqlite3.connect(shared_place.path)) as database, database:
            database.execute("UPDATE answers SET expires = ?", (time.time() + 86400,))
    else:
        for line in (RELEASE / "valkey.jsonl").read_text().splitlines():
            shared_place.command(*(word.encode("latin-1") for word in json.loads(line)))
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


def add_spend_as_the_release_does(place, period, model, cost):
    """Its workers stop using a store whose version is above 1."""
    if isinstance(place, Sqlite):
        with closing(sqlite3.connect(place.path)) as database, database:
            assert database.execute("PRAGMA user_version").fetchone() == (1,)
            database.execute("REPLACE INTO workers (id, last_report, seen) VALUES ('old', 1, 0)")
            database.execute("REPLACE INTO clients VALUES ('team', NULL)")
            added = "requests = requests + excluded.requests, cost = cost + excluded.cost"
            query = (
                f"INSERT INTO spend VALUES (?, 'team', ?, 1, 0, 0, ?, 0) ON CONFLICT DO UPDATE SET {added}"
            )
            database.execute(query, (period, model, cost))
    else:
        assert place.command("GET", "ssegate:schema") == b"1"
        place.command("HINCRBY", f"ssegate:spend:{period}", f"requests team {model}", 1)
        place.command("HINCRBY", f"ssegate:spend:{period}", f"cost team {model}", cost)
        place.command("HINCRBY", f"ssegate:spent:{period}", "team", cost)


@pytest.mark.anyio
async def test_what_it_spends_during_a_rolling_upgrade_is_kept(shared_place, said):
    store, month = open_store(shared_place.settings), min(said["spend"])
    await store.check()
    for model in ("main/m", "main/m", "main/new"):
        add_spend_as_the_release_does(shared_place, month, model, 10**9)
    for by in (["client", "model"], ["user", "client", "model"]):
        rows = [row for row in await reports.rows(store, month, by) if row["client"] == "team"]
        assert [(row["requests"], row["spent_usd"]) for row in rows] == [(4, 2.8), (1, 1)]
    assert await counts.spent(store, [("team", [month])]) == [38 * 10**8]
    await store.close()


def test_it_cannot_take_an_encrypted_answer_for_one_of_its_own():
    head = Head("owner", "key", "request", "/v1/messages", "m", 0, False, True)
    packed = encode_head(head)
    assert decode_head(packed) == head
    with pytest.raises(ValidationError):
        msgpack.decode(packed, type=Head)


def test_its_answers_are_all_there(shared_place, said, upstream):
    with a_gateway(upstream, shared_place) as gateway:
        assert resumable_answer(gateway) == said["answer"]
        _, second, rest = said["answer"].split("\n\n", 2)
        assert resumable_answer(gateway, second.partition("\n")[0].removeprefix("id: ")) == rest
        assert response(gateway, said["response"]["id"]) == said["response"]
    assert not upstream.requests
