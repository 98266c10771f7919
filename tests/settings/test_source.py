"""When the settings are read again, and what a reload may change."""

import os

import pytest

from adapters.errors import GatewayError
from app.server.access import Access
from app.settings import source as source_module
from app.settings.base import SettingsError
from app.settings.source import SETTLE, Source

pytestmark = pytest.mark.usefixtures("clean_environment")

KEYS_IN_A_FILE = 'clients.team.keys_file = "keys"\n'


class Running:
    """A source on a clock of its own, with its files."""

    def __init__(self, folder):
        self.folder, self.now = folder, 0

    def start(self, config):
        self.write("config.toml", config)
        self.source = Source(self.folder / "config.toml")

    def write(self, name, text):
        (self.folder / name).write_bytes(text.encode())

    def after(self, seconds):
        self.now += seconds
        return self.source.poll()

    def settled(self):
        return self.after(0) or self.after(SETTLE)

    def reload(self, config):
        self.write("config.toml", config)
        return self.source.poll(is_forced=True)


@pytest.fixture
def running(tmp_path, monkeypatch):
    running = Running(tmp_path)
    monkeypatch.setattr(source_module, "monotonic", lambda: running.now)
    running.write("keys", "old-key\n")
    return running


def keys(update):
    return [key.get_secret_value() for key in update.settings.clients["team"].keys]


def test_a_file_is_read_once_it_has_stopped_changing_and_only_once(running):
    running.start(KEYS_IN_A_FILE)
    for text in ("key-a1", "key-a1\nkey-b1", "key-a1\nkey-b1\nkey-c1"):
        running.write("keys", text)
        assert running.after(SETTLE * 0.9) is None
    assert keys(running.after(SETTLE)) == ["key-a1", "key-b1", "key-c1"]
    assert running.settled() is None


def test_content_counts_and_not_the_time_of_writing(running):
    running.start(KEYS_IN_A_FILE)
    before = (running.folder / "keys").stat()
    running.write("keys", "old-key\n")
    assert running.settled() is None
    running.write("keys", "new-key\n")
    os.utime(running.folder / "keys", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert keys(running.settled()) == ["new-key"]


def test_a_link_that_is_swapped_as_in_kubernetes_is_followed(running):
    def publish(version, key):
        (folder / version).mkdir()
        running.write(f"{version}/keys", key)
        running.write(f"{version}/config.toml", KEYS_IN_A_FILE)
        (folder / "..next").symlink_to(version)
        (folder / "..next").replace(folder / "..data")

    folder = running.folder
    publish("..1", "old-key")
    (folder / "keys").unlink()
    for name in ("keys", "config.toml"):
        (folder / name).symlink_to(f"..data/{name}")
    running.start(KEYS_IN_A_FILE)
    publish("..2", "new-key")
    assert keys(running.settled()) == ["new-key"]


@pytest.mark.parametrize(
    "config",
    ['server.client_keys_file = "keys"', 'upstreams.a = { vendor = "openai", api_key_file = "keys" }'],
)
def test_every_kind_of_key_file_is_watched(running, config):
    running.start(config)
    running.write("keys", "new-key")
    assert running.settled().settings != running.source.settings


@pytest.mark.parametrize(
    "text", ["\ufeffkey-a1\r\nkey-b1\r\n", "key-a1\rkey-b1", "\n# Ann\n key-a1 \n\n\tkey-b1"]
)
def test_keys_are_the_same_however_the_file_was_saved(running, text):
    running.start("\ufeff" + KEYS_IN_A_FILE.replace("\n", "\r\n"))
    running.write("keys", text)
    assert keys(running.settled()) == ["key-a1", "key-b1"]


@pytest.mark.parametrize("config", [KEYS_IN_A_FILE, 'server.client_keys_file = "keys"\n'])
@pytest.mark.parametrize(
    "text", [None, "", "# Ann has left\n", "s"], ids=["removed", "empty", "comment", "stump"]
)
def test_a_file_without_keys_revokes_them_at_a_reload_and_a_restart_and_keys_are_still_asked_for(
    running, config, text
):
    running.start(config)
    (running.folder / "keys").unlink() if text is None else running.write("keys", text)
    reloaded = running.reload(config + "stream.retries = 5").settings
    for settings in (reloaded, Source(running.folder / "config.toml").settings):
        assert settings.stream.retries == 5
        assert [str(running.folder / "keys") in note for note in settings.notes] == [True]
        for headers in ({}, {"authorization": "Bearer old-key"}, {"authorization": "Bearer s"}):
            with pytest.raises(GatewayError) as refusal:
                Access(settings).admit(False, {"host": "localhost"} | headers)
            assert refusal.value.status == 401


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        ("old-key\ndev\n", ["old-key", "dev"]),
        ("dev\r\nold-key", ["dev", "old-key"]),
        ("dev\n# for tests", ["dev"]),
        ("old-key\nsk-", ["old-key"]),
    ],
)
def test_a_short_key_gets_a_note_and_is_refused_only_if_the_file_breaks_off_in_it(running, text, accepted):
    running.start(KEYS_IN_A_FILE)
    running.write("keys", text)
    outcome = running.reload(KEYS_IN_A_FILE)
    assert keys(outcome) == accepted and "fewer than" in outcome.settings.notes[0]


def test_a_key_that_was_pasted_in_the_place_of_a_file_is_not_shown(running):
    running.start('server.client_keys_file = "sk-0123456789abcdefghij"')
    assert ["0123456789" in note for note in running.source.settings.notes] == [False]


def test_a_missing_file_of_keys_is_named_even_if_its_name_is_as_long_as_a_key(running):
    running.start('server.client_keys_file = "ssegate_client_keys"')
    assert ["ssegate_client_keys" in note for note in running.source.settings.notes] == [True]


def test_a_missing_file_is_read_when_it_comes(running):
    running.start(KEYS_IN_A_FILE)
    assert keys(running.reload(KEYS_IN_A_FILE.replace('"keys"', '"later"'))) == []
    assert running.settled() is None
    running.write("later", "new-key")
    assert keys(running.settled()) == ["new-key"]


def test_a_pipe_is_read_only_once(running):
    reader, writer = os.pipe()
    os.write(writer, b"old-key")
    os.close(writer)
    running.start(config := f'clients.team.keys_file = "/dev/fd/{reader}"')
    assert running.settled() is None
    assert keys(running.reload(config)) == ["old-key"]
    os.close(reader)


@pytest.mark.parametrize("config", ["", "server.allow_anonymous = true"])
def test_the_last_client_key_cannot_be_taken_away(running, config):
    running.start(KEYS_IN_A_FILE)
    with pytest.raises(SettingsError, match="all client keys"):
        running.reload(config)


def test_a_file_that_was_emptied_does_not_take_away_the_upstreams(running):
    running.start('upstreams.local.vendor = "ollama"')
    with pytest.raises(SettingsError, match="is empty"):
        running.reload("")


def test_address_workers_and_store_stay_and_are_named(running):
    running.start(KEYS_IN_A_FILE)
    server = 'server = { host = "::1", port = 1, workers = 2, max_open_requests = 7 }\n'
    settings, needs_restart = running.reload(KEYS_IN_A_FILE + server + 'store.path = "a.db"')
    assert needs_restart == ["server.host", "server.port", "server.workers", "store"]
    assert settings.server == running.source.settings.server.model_copy(update={"max_open_requests": 7})
    assert settings.store is None


def test_a_store_that_is_taken_out_stays_in_use(running):
    running.start(KEYS_IN_A_FILE + 'store.path = "a.db"')
    assert running.reload(KEYS_IN_A_FILE).settings.store.path.name == "a.db"


@pytest.mark.parametrize(("path", "named"), [("a.db", []), ("b.db", ["store"])])
def test_what_to_do_when_the_store_fails_may_change(running, path, named):
    running.start('store.path = "a.db"')
    settings, needs_restart = running.reload(f'store = {{ path = "{path}", on_failure = "refuse" }}')
    assert (settings.store.path.name, settings.store.on_failure, needs_restart) == ("a.db", "refuse", named)


def test_a_store_from_the_environment_outlasts_a_change_that_needs_a_restart(running, clean_environment):
    clean_environment["SSEGATE_STORE__URL"] = "redis://127.0.0.1:1"
    running.start(config := KEYS_IN_A_FILE + "clients.team.budget_usd = 1\n")
    settings, needs_restart = running.reload(config + "server.port = 1")
    assert (settings.store, needs_restart) == (running.source.settings.store, ["server.port"])


@pytest.mark.parametrize(
    ("before", "after", "complaint"),
    [
        ('server = { host = "0.0.0.0", allow_anonymous = true }', "", "not a loopback address"),
        (KEYS_IN_A_FILE, KEYS_IN_A_FILE + 'clients.team.budget_usd = 1\nstore.path = "a.db"', "budget_usd"),
    ],
)
def test_settings_must_be_valid_for_the_address_and_store_in_use(running, before, after, complaint):
    running.start(before)
    with pytest.raises(SettingsError, match=f"that are in use: .*{complaint}"):
        running.reload(after)
