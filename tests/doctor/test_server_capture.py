import multiprocessing
import re
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from app.capture import folder as storage
from app.capture import keeper
from app.capture.format import parse
from app.settings.capture import CaptureSettings
from tests.support.gateway import Gateway, wait_for
from tests.support.samples import DONE, HI, chat_stream, chunk
from tests.support.upstream import CUT

KEY = "sk-live-0123456789"
NEEDS_REPAIR = chunk("Private") + DONE


def serving(upstream, capture):
    return Gateway(
        f'[capture]\nfolder = "kept"\n{capture}\n[stream]\nretries = 0\n'
        f'[upstreams.up]\nvendor = "openai"\nbase_url = "{upstream.url}"\napi_key = "{KEY}"'
    )


@pytest.fixture(scope="module")
def gateway(shared_upstream):
    with serving(shared_upstream, "") as running:
        yield running


def ask(gateway):
    response = gateway.http.post("/v1/chat/completions", json={"model": "m", "messages": HI, "stream": True})
    return response, gateway.log_line(f'"request_id":"{response.headers["x-request-id"]}"')


def kept(gateway, line):
    path = gateway.folder / line["capture"]
    wait_for(path.exists)
    return path


def name(number):
    return storage.file_name("ab", number)


def test_a_clean_stream_is_not_kept(gateway, upstream):
    upstream.play(chat_stream(["a"]))
    assert "capture" not in ask(gateway)[1]


@pytest.mark.parametrize(
    ("steps", "outcome"), [([NEEDS_REPAIR], "repaired"), ([chunk("Private"), CUT], "broken")]
)
def test_a_faulty_stream_is_kept_redacted_for_its_owner_only(gateway, upstream, verdict, steps, outcome):
    upstream.play(*steps)
    response, line = ask(gateway)
    path = kept(gateway, line)
    assert "Private" in response.text and "Private" not in path.read_text()
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    found = verdict(path.read_bytes())
    assert (found["outcome"], (found["error"] or {}).get("code")) == (outcome, line.get("error"))


def test_a_long_stream_is_kept_in_part_and_delivered_whole(gateway, upstream, verdict):
    upstream.play(chunk("a" * 2**20) * 5, CUT)
    response, line = ask(gateway)
    content = kept(gateway, line).read_bytes()
    assert sum(map(len, re.findall(r'"content":"(a*)"', response.text))) == 5 * 2**20
    assert parse(content).ending.end == "partial"
    assert 3.9 * 2**20 < len(parse(content).body) <= 4 * 2**20
    assert verdict(content)["error"]["code"] == "upstream_truncated"


def test_without_redaction_the_text_stays_but_not_the_key_and_a_bad_disk_harms_no_stream(upstream):
    upstream.play(chunk(KEY) + NEEDS_REPAIR)
    with serving(upstream, "redact = false") as gateway:
        (gateway.folder / "kept").write_text("in the folder's place")
        assert ask(gateway)[0].content.endswith(DONE)
        wait_for(lambda: "capture_not_kept" in gateway.log)
        (gateway.folder / "kept").unlink()
        body = parse(kept(gateway, ask(gateway)[1]).read_bytes()).body
    assert body == chunk("*" * len(KEY)) + NEEDS_REPAIR


def test_captures_do_not_pile_up_behind_a_slow_disk(tmp_path, monkeypatch):
    disk = threading.Event()
    monkeypatch.setattr(keeper.FolderKeeper, "_keep", lambda *_: disk.wait())
    monkeypatch.setattr(keeper.FolderKeeper, "_places", threading.Semaphore(keeper.MAX_WAITING))
    slow = keeper.FolderKeeper(tmp_path, CaptureSettings())
    paths = [slow.offer(SimpleNamespace(is_faulty=True), "id", 1) for _ in range(keeper.MAX_WAITING + 2)]
    disk.set()
    assert [bool(path) for path in paths] == [True] * keeper.MAX_WAITING + [False] * 2


def test_the_oldest_captures_make_room_and_other_files_stay(tmp_path):
    (tmp_path / "notes.jsonl").write_bytes(bytes(500))
    paths = [tmp_path / name(number) for number in range(5)]
    for path in paths:
        storage.store(path, bytes(100), 250)
    with pytest.raises(OSError, match="max_bytes"):
        storage.store(tmp_path / name(9), bytes(251), 250)
    assert set(tmp_path.iterdir()) == {tmp_path / "notes.jsonl", *paths[-2:]}


def _store_many(folder, worker):
    for number in range(40):
        storage.store(Path(folder) / name(worker * 100 + number), bytes(100), 550)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_cap_holds_with_several_workers(tmp_path):
    with multiprocessing.get_context("fork").Pool(3) as workers:
        workers.starmap(_store_many, [(tmp_path, worker) for worker in range(3)])
    assert [path.stat().st_size for path in tmp_path.iterdir()] == [100] * 5


def test_serve_does_without_the_doctor():
    script = "import sys, app.cli.serve; print([name for name in sys.modules if 'doctor' in name])"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "[]\n"
