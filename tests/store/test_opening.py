"""A store that is new, newer, someone else's or away."""

import asyncio
import socket
import sqlite3
from contextlib import closing

import pytest
import trustme
from pydantic import ValidationError

from app.settings.spelling import problems
from app.settings.store import StoreSettings
from app.store import open_store, why_unusable
from app.store.base import StoreError
from app.store.migrations import latest_version
from tests.support.stores import Sqlite, Valkey, needs_valkey


def test_a_newer_schema_is_named(shared_place):
    assert why_unusable(shared_place.settings) is None
    shared_place.set_version(latest_version() + 1)
    assert f"schema version {latest_version() + 1}" in why_unusable(shared_place.settings)


def test_a_store_that_hangs_is_no_reason_not_to_start(shared_place):
    why_unusable(shared_place.settings)
    with shared_place.hung():
        assert why_unusable(shared_place.settings) is None


@pytest.mark.anyio
async def test_a_call_to_a_hung_store_fails_and_the_loop_goes_on(shared_place):
    store = open_store(shared_place.settings)
    await store.check()
    with shared_place.hung():
        call = asyncio.create_task(store.check())
        await asyncio.sleep(0.01)
        assert not call.done()
        with pytest.raises(StoreError):
            await call
    await store.check()
    await store.close()


@pytest.mark.anyio
async def test_workers_may_all_create_the_store_at_once(shared_place):
    stores = [open_store(shared_place.settings) for _ in range(8)]
    await asyncio.gather(*(store.check() for store in stores))
    await asyncio.gather(*(store.close() for store in stores))


def test_only_its_owner_can_read_the_file(tmp_path):
    why_unusable((place := Sqlite(tmp_path)).settings)
    assert place.path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("is_database", [False, True])
def test_another_file_is_refused_and_left_as_it_is(tmp_path, is_database):
    place = Sqlite(tmp_path)
    if is_database:
        with closing(sqlite3.connect(place.path)) as database:
            database.execute("CREATE TABLE orders (id)")
    else:
        place.path.write_text("Notes that someone wants to keep.\n" * 10)
    before = place.path.read_bytes()
    assert ("another program's" if is_database else "not a database") in why_unusable(place.settings)
    assert place.path.read_bytes() == before


@needs_valkey
def test_a_wrong_password_is_named_and_not_shown(tmp_path):
    with Valkey(tmp_path, "--requirepass", "right") as valkey:
        assert why_unusable(StoreSettings(url=f"valkey://:right@127.0.0.1:{valkey.port}/3")) is None
        why = why_unusable(StoreSettings(url=f"redis://:hunter2@127.0.0.1:{valkey.port}"))
    assert "password" in why and "hunter2" not in why


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({}, "exactly one"),
        ({"path": "a.db", "url": "redis://valkey"}, "exactly one"),
        ({"path": "."}, "names a folder"),
        ({"path": "no/such/folder.db"}, "does not exist"),
        ({"path": "redis://:hunter2@valkey"}, "goes in `url`"),
        ({"url": "valkey:6379"}, "redis://HOST"),
        ({"url": "redis://:hunter2@valkey/cache"}, "number of a database"),
        ({"url": "redis://:hunter2/x@valkey"}, "Percent-encode"),
        ({"url": "redis://:hunter2@valkey?database=1"}, "option"),
    ],
)
def test_a_wrong_place_gets_advice_that_shows_no_password(fields, advice):
    with pytest.raises(ValidationError) as raised:
        StoreSettings(**fields)
    assert advice in problems(raised.value) and "hunter2" not in problems(raised.value)


@pytest.mark.parametrize(
    ("url", "advice"),
    [
        ("redis://valkey?ssl_ca_certs=ca.pem", "rediss://"),
        ("rediss://valkey?ssl_ca_certs=missing.pem", "names no file"),
        (f"rediss://valkey?ssl_ca_certs={__file__}", "certificates in PEM"),
        (f"rediss://valkey?ssl_certfile={__file__}", "a certificate and its key"),
        (f"rediss://valkey?ssl_keyfile={__file__}", "a certificate and its key"),
        ("rediss://valkey?ssl_cert_reqs=maybe", "required, optional"),
        ("unix:///run/valkey?db=cache", "number of a database"),
    ],
)
def test_a_wrong_option_in_the_url_gets_advice(url, advice):
    with pytest.raises(ValidationError, match=advice):
        StoreSettings(url=url)


@needs_valkey
def test_a_database_that_does_not_exist_is_named(tmp_path):
    with Valkey(tmp_path) as valkey:
        assert "DB index" in why_unusable(StoreSettings(url=f"redis://127.0.0.1:{valkey.port}/99"))


@needs_valkey
def test_a_user_who_may_not_touch_our_keys_is_named(tmp_path):
    with Valkey(tmp_path, "--user", "app", "on", ">right", "~other:*", "+@all") as valkey:
        assert "permissions" in why_unusable(StoreSettings(url=f"redis://app:right@127.0.0.1:{valkey.port}"))


@needs_valkey
def test_tls_needs_a_certificate_that_we_trust(tmp_path):
    (authority := trustme.CA()).cert_pem.write_to_path(ours := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(
        its := tmp_path / "its.pem"
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    files = "--tls-cert-file", its, "--tls-key-file", its, "--tls-auth-clients", "no"
    with Valkey(tmp_path, "--tls-port", port, *files) as valkey:
        assert "certificate verify failed" in why_unusable(StoreSettings(url=f"rediss://127.0.0.1:{port}"))
        assert why_unusable(StoreSettings(url=f"rediss://127.0.0.1:{port}?ssl_ca_certs={ours}")) is None
        assert valkey.command("EXISTS", "ssegate:migrated")


@needs_valkey
def test_a_cluster_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    with Valkey(tmp_path, "--cluster-enabled", "yes", "--cluster-port", port) as valkey:
        assert "cluster mode" in why_unusable(valkey.settings)
