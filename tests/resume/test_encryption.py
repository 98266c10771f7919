"""Stored answers are encrypted, and can be erased."""

import pytest

from adapters.errors import GatewayError
from app.resume.records import Decrypter, body_cipher, record
from tests.resume.asking import RESPONSES, Question, data_of, id_of, sdk
from tests.server.wire import HELLO, bearer, refusal
from tests.support.samples import chunk
from tests.support.upstream import FOR_EVER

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
