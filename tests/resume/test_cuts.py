"""A client that is cut off after any event, again and again, gets the scripted answer or an error."""

import random
import re
from itertools import cycle, islice, pairwise

import httpx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.resume.frames import KEEPALIVE, EventId, Splitter
from app.resume.head import Head
from app.resume.records import Decrypter, body_cipher
from app.resume.transcript import Transcript
from app.settings.resume import ResumeSettings
from tests.resume.asking import (
    RESPONSES,
    ROUTES,
    Question,
    data_of,
    events_in,
    id_of,
    outcome,
    resuming_gateway,
)
from tests.server.wire import bearer
from tests.support.prefill import FORMS, Model, prefill_of, table_for
from tests.support.properties import words
from tests.support.samples import anthropic_stream, chat_stream, sse
from tests.support.upstream import CUT

STREAMS = {"chat/m": chat_stream, "claude/m": anthropic_stream}
# How many events a client takes before each cut. With 0 it leaves as soon as it has the headers.
portions = st.lists(st.integers(0, 4), min_size=1, max_size=12)
# Each example waits for a round of the writer's, so there are fewer.
across_replicas = settings(max_examples=settings().max_examples // 3)


@st.composite
def replies(draw):
    """A model, its text, and its reply in paced steps, which may break off at any byte."""
    model, pieces = draw(st.sampled_from(list(STREAMS))), draw(words)
    body = STREAMS[model](pieces)
    end = draw(st.none() | st.integers(0, len(body)))
    events = re.split(rb"(?<=\n\n)", body[:end])
    steps = [step for event in events for step in (event, draw(st.sampled_from([0, 0, 0.01])))]
    return model, "".join(pieces), steps if end is None else [*steps, CUT]


def check(seen, text, steps):
    got, error = outcome(seen)
    assert (got, error) == (text, None) or (CUT in steps and error == "upstream_truncated")
    assert text.startswith(got)


def read_in_portions(gateways, question, portions):
    """All the answer's events, or none if it broke off before any output."""
    turns = cycle(gateways)
    try:
        seen = question.leave_after(next(turns), 1)
    except httpx.HTTPStatusError as refused:
        assert refused.response.status_code == 502
        return []
    for portion in portions:
        seen += question.leave_after(next(turns), portion, after=seen[-1])
    seen += question.events(next(turns), after=seen[-1])
    assert question.events(next(turns)) == seen
    return seen


def read_with_cuts(gateways, upstream, route, reply, portions):
    model, text, steps = reply
    upstream.reset()
    upstream.play(*steps)
    if seen := read_in_portions(gateways, Question(route, model=model), portions):
        check(seen, text, steps)
    else:
        assert CUT in steps
    assert len(upstream.requests) == 1


@pytest.mark.parametrize("route", ROUTES)
@given(replies(), portions)
def test_on_one_gateway(gateway, shared_upstream, route, reply, portions):
    read_with_cuts([gateway], shared_upstream, route, reply, portions)


@pytest.mark.parametrize("route", ROUTES)
@across_replicas
@given(replies(), portions)
def test_from_one_replica_to_the_other(replicas, shared_upstream, route, reply, portions):
    read_with_cuts(replicas, shared_upstream, route, reply, portions)


@pytest.fixture(scope="module")
def continuing(shared_upstream):
    tables = "".join(table_for(form, shared_upstream.url) for form in FORMS)
    with resuming_gateway(shared_upstream, stream="continuations = 3", tables=tables) as gateway:
        yield gateway


@pytest.mark.parametrize("route", ROUTES)
def test_while_the_upstream_is_cut_and_continued_too(continuing, upstream, route):
    continued = 0
    for seed, form in zip(range(60), cycle(FORMS)):
        chance = random.Random(f"{route} {seed}")
        upstream.requests.clear()
        upstream.respond = model = Model(form, chance)
        question = Question(route, model=f"{form}/claude-sonnet-4-5")
        if seen := read_in_portions([continuing], question, chance.choices(range(5), k=6)):
            text, error = outcome(seen)
            assert (text, error) == (model.text, None) or error == "upstream_truncated", seed
            assert model.text.startswith(text) and all(map(prefill_of, upstream.requests[1:])), seed
            continued += not error and len(upstream.requests) > 1
    assert continued >= 15


@across_replicas
@given(replies(), portions)
def test_in_the_background(replicas, shared_upstream, reply, portions):
    model, text, steps = reply
    shared_upstream.reset()
    shared_upstream.play(*steps)
    try:
        seen = Question(RESPONSES, key="", model=model, background=True).leave_after(replicas[1], 1)
    except httpx.HTTPStatusError as refused:  # On a busy machine, the cut can come before the first frame.
        assert refused.response.status_code == 502 and CUT in steps
        return
    path = f"{RESPONSES}/{data_of(seen[0])['response']['id']}"
    for gateway, portion in zip(cycle(replicas), [*portions, None]):
        query = {"stream": True, "starting_after": data_of(seen[-1])["sequence_number"]}
        with gateway.http.stream("GET", path, params=query, headers=bearer("one")) as response:
            seen += islice(events_in(response.raise_for_status().iter_bytes()), portion)
    check(seen, text, steps)
    assert [data_of(event)["sequence_number"] for event in seen] == list(range(len(seen)))
    assert replicas[0].http.get(path, headers=bearer("one")).json() == data_of(seen[-1])["response"]


@given(st.lists(st.just(None) | words, min_size=1).filter(any), st.data())
def test_a_stored_body_is_read_from_any_event_in_pages_of_any_size(writes, data):
    """A write is a keepalive, or an event for each word. A record may be closed after any of them."""
    head = Head("owner", "", "", "/v1/responses", "m", 0, False, True, is_stream=True)
    transcript = Transcript("a" * 24, "secret", head, ResumeSettings())
    for write in writes:
        transcript.write(b"".join(map(sse, write)) if write else KEEPALIVE)
        if data.draw(st.booleans()):
            transcript.update()
    transcript.write_last(sse("one") + sse("more"))
    body, cipher = transcript.update().piece, body_cipher("a" * 24, "secret")
    events = list(events_in([Decrypter(cipher, 0).feed(body, 0, is_last=True)]))
    assert len(events) == sum(map(len, filter(None, writes))) + 2
    last = data.draw(st.integers(0, len(events) - 1))
    place = EventId.parse(id_of(events[last]))
    ends = sorted(data.draw(st.sets(st.integers(place.offset, len(body)))) | {place.offset, len(body)})
    decrypter, splitter = Decrypter(cipher, place.offset, place.within), Splitter(1, place.line)
    given_out = [
        splitter.feed(decrypter.feed(body[at:end], at, end == len(body))) for at, end in pairwise(ends)
    ]
    assert all(piece.endswith((b"\n\n", KEEPALIVE)) for piece in given_out if piece)
    assert list(events_in(given_out)) == events[last + 1 :]
