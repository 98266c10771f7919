"""Stored answers are encrypted, can be erased, and open as an earlier release wrote them."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from adapters.errors import GatewayError
from app.resume.records import Decrypter, body_cipher, record
from tests.released.record_answers import QUESTIONS
from tests.resume.asking import RESPONSES, Question, data_of, events_in, id_of, outcome, resuming_gateway, sdk
from tests.server.wire import HELLO, bearer, refusal
from tests.support.samples import chunk
from tests.support.stores import Sqlite
from tests.support.upstream import FOR_EVER

RELEASE = Path(__file__).parents[1] / "released/7a3ff5a"
CIPHER = body_cipher("answer", "secret")
FIRST = record(CIPHER, b"first", 0, False)
SECOND = record(CIPHER, b"other", len(FIRST), False)
LAST = record(CIPHER, b"last", 2 * len(FIRST), True)
CHANGED = {
    "a byte": FIRST + SECOND[:-1] + bytes([SECOND[-1] ^ 1]) + LAST,
    "a record left out": FIRST + LAST,
    "the end left off": FIRST + SECOND,
    "the end cut": FIRST + SECOND + LAST[:-1],
    "an early end": FIRST[:12] + b"\1" + FIRST[13:],
    "another answer's": record(body_cipher("other", "secret"), b"first", 0, True),
}


@pytest.mark.parametrize("change", CHANGED)
def test_a_body_that_was_changed_is_an_error(change):
    assert Decrypter(CIPHER, 0).feed(FIRST + SECOND + LAST, 0, is_last=True) == b"firstotherlast"
    with pytest.raises(GatewayError) as caught:
        Decrypter(CIPHER, 0).feed(CHANGED[change], 0, is_last=True)
    assert caught.value.code == "answer_not_kept"


def test_an_event_id_that_was_never_sent_finds_nothing(gateway, upstream):
    upstream.play(HELLO)
    question = Question()
    answer, offset, _ = id_of(question.events(gateway)[-1]).split("-")
    for place in f"{offset}-1", f"{offset}-99999", f"{int(offset) + 1}-0", offset, "99999-0":
        response = question.ask(gateway, after=f"id: {answer}-{place}\n".encode())
        assert refusal(response) == (404, "answer_not_found")


def test_the_part_of_an_id_that_is_logged_opens_nothing(gateway, upstream):
    upstream.play(HELLO)
    response_id = sdk(gateway).responses.create(model="chat/m", input="Hi", background=True).id
    for guess in response_id[:-32], response_id[:-32] + "0" * 32:
        assert gateway.http.get(f"{RESPONSES}/{guess}", headers=bearer("one")).status_code == 404


def test_a_response_is_erased_by_its_own_client_alone(replicas, upstream):
    one, other = replicas
    upstream.play(HELLO)
    question = Question(RESPONSES)
    first = question.events(one)[0]
    response_id = data_of(first)["response"]["id"]
    assert other.http.delete(f"{RESPONSES}/{response_id}", headers=bearer("two")).status_code == 404
    deleted = other.http.delete(f"{RESPONSES}/{response_id}", headers=bearer("one"))
    assert deleted.json() == {"id": response_id, "object": "response.deleted", "deleted": True}
    assert refusal(question.ask(one, after=first)) == (404, "answer_not_found")


def test_erasing_a_running_response_stops_it(replicas, upstream):
    upstream.play(chunk("First"), FOR_EVER)
    seen = Question(RESPONSES, key="", background=True).leave_after(replicas[0], b"First")
    response_id = data_of(seen[0])["response"]["id"]
    sdk(replicas[1]).responses.delete(response_id)
    assert upstream.requests[0].was_left.wait(20)
    for gateway in replicas:
        assert gateway.http.get(f"{RESPONSES}/{response_id}", headers=bearer("one")).status_code == 404


def test_the_answers_of_version_0_2_still_open(upstream, tmp_path):
    store = Sqlite(tmp_path)
    with closing(sqlite3.connect(store.path)) as database:
        database.executescript((RELEASE / "answers.sql").read_text())
    got = json.loads((RELEASE / "answers.json").read_text())
    chat, background = (list(events_in([got[name].encode()])) for name in QUESTIONS)
    response = data_of(background[-1])["response"]
    with resuming_gateway(upstream, store.toml) as gateway:
        assert QUESTIONS["chat"].events(gateway) == chat and outcome(chat) == ("Hello", None)
        assert QUESTIONS["chat"].events(gateway, after=chat[1]) == chat[2:]
        assert gateway.http.get(f"{RESPONSES}/{response['id']}", headers=bearer("one")).json() == response
    assert not upstream.requests
