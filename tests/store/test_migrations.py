"""A store is brought up to date once, whole or not at all."""

import asyncio
import shutil
import sqlite3
from contextlib import closing

import pytest

from app.store import counts, migrations, open_store
from app.store.base import StoreError
from tests.support.stores import Sqlite

pytestmark = pytest.mark.anyio


@pytest.fixture
def add_migration(tmp_path, monkeypatch):
    def add(sql, lua=""):
        number = migrations.latest_version() + 1
        (migrations.FOLDER / f"{number}-next.sql").write_text(sql)
        (migrations.FOLDER / f"{number}-next.lua").write_text(lua)

    monkeypatch.setattr(migrations, "FOLDER", shutil.copytree(migrations.FOLDER, tmp_path / "migrations"))
    return add


async def check(place):
    store = open_store(place.settings)
    try:
        await store.check()
    finally:
        await store.close()


def query(place, text):
    with closing(sqlite3.connect(place.path)) as database:
        return database.execute(text).fetchall()


def test_no_two_migrations_have_one_number():
    numbers = [int(path.name.partition("-")[0]) for path in migrations.FOLDER.glob("*.sql")]
    assert len(set(numbers)) == len(numbers)


async def test_each_migration_runs_once_and_in_order(shared_place, add_migration):
    await check(shared_place)
    add_migration("CREATE TABLE runs AS SELECT 'a;' AS text;\n", "redis.call('APPEND', 'runs', 'a;')")
    add_migration("-- A note.\nUPDATE runs\nSET text = text || 'b';", "redis.call('APPEND', 'runs', 'b')")
    await asyncio.gather(*(check(shared_place) for _ in range(4)))
    if isinstance(shared_place, Sqlite):
        assert query(shared_place, "SELECT * FROM runs") == [("a;b",)]
    else:
        assert shared_place.command("GET", "runs") == b"a;b"


async def test_a_migration_that_only_adds_leaves_the_store_to_the_release_before_too(
    shared_place, add_migration
):
    await (older := open_store(shared_place.settings)).check()
    await counts.spent(older, [])
    add_migration("CREATE TABLE added (id);\n")
    await check(shared_place)
    assert await counts.spent(older, [("team", ["2026-03"])]) == [0]
    await older.close()


async def test_a_migration_that_fails_leaves_the_file_as_it_was(tmp_path, add_migration):
    await check(place := Sqlite(tmp_path))
    version = migrations.latest_version()
    add_migration("CREATE TABLE half (id);\nDROP TABLE missing;\n")
    with pytest.raises(StoreError, match="missing"):
        await check(place)
    assert query(place, "SELECT version FROM migrated") == [(version,)]
    assert query(place, "SELECT * FROM sqlite_master WHERE name = 'half'") == []
