"""What a seed stands for, and what must hold after its run."""

import random
import re
from collections import Counter
from functools import lru_cache
from itertools import pairwise
from unittest import mock

from tests.simulation.client import APIS, Client
from tests.simulation.loop import TICK
from tests.simulation.vendors import PAUSES, STOP, Vendors
from tests.simulation.world import World, gateway_for, upstream

SEEDS_PER_GATEWAY = 40  # To build a gateway takes longer than to run a seed.
MODEL, OTHER_MODEL = "claude-sonnet-4-5", "other"
TARGETS = [f"a/{MODEL}", f"b/{MODEL}", f"c/{OTHER_MODEL}", f"claude/{MODEL}", f"plain/{MODEL}"]
UPSTREAMS = {
    "a": upstream("a", prefill="vllm", think_tags="tagged"),
    "b": upstream("b", prefill="vllm", max_stops=0),
    "c": upstream("c", prefill="mistral", max_stops=0),
    "large": upstream("large", prefill="vllm"),
    "claude": upstream("claude", "anthropic"),
    "plain": upstream("plain"),
}
LARGE = 1000  # Here a body of this many bytes is worked on in the thread.
LINGER = 1  # How long a connection may stay after its answer's end.


def settings_of(chance):
    stream = {
        "retries": chance.choice((0, 1, 2)),
        "continuations": chance.choice((0, 1, 3)),
        "hold": chance.choice(("nothing", "nothing", "nothing", "calls", "answer")),
        "leaked_calls": chance.choice(("error", "lift")),
        "network_timeout": chance.choice((1, 2, 4, 4, 8)),
        "content_timeout": chance.choice((2, 4, 8)),
        "first_output_timeout": chance.choice((0, 0, 0, 2, 3)),
        "total_timeout": chance.choice((4, 16, 64)),
        "keepalive_interval": chance.choice((0, 0.5, 2, 15)),
        "heartbeat_interval": chance.choice((0, 1, 60)),
    }
    targets = chance.sample(TARGETS, chance.choice((1, 2, 2, 3, 4)))
    pooled = chance.choice((0, 0, len(targets), len(targets) - 1))
    alias = {
        "pool": targets[:pooled],
        "fallbacks": targets[pooled:],
        "overflow": chance.choice(([], [f"large/{OTHER_MODEL}"])),
        "hedge_after": chance.choice((0, 0.5, 1)) if targets[1:] else 0,
    }
    return {
        "stream": stream,
        "upstreams": UPSTREAMS,
        "aliases": {"model": {name: value for name, value in alias.items() if value}},
        "server": {"client_keys": ["the-first-clients-key", "the-second-clients-key"]},
        "resume": {"keep": 60 if chance.random() < 0.04 else 0},
    }


@lru_cache(maxsize=1)
def gateway_number(number):
    return gateway_for(settings_of(random.Random(f"settings {number}")))


def client_of(chance, number, settings):
    api = chance.choice(list(APIS.values()))
    has_stop, is_large = bool(api.stop_field) and chance.random() < 0.2, chance.random() < 0.1
    prompt = f"question {number}" + " to a stop" * has_stop + "." * LARGE * is_large
    body = api.question("model", prompt, chance.random() < 0.7)
    if has_stop:
        body[api.stop_field] = [STOP]
    if chance.random() < 0.2:
        body["tools"] = api.tools
    if "model" in body and chance.random() < 0.15:
        body["top_p"] = 0.5
    headers = {"authorization": f"Bearer the-{chance.choice(('first', 'second'))}-clients-key"}
    headers["x-request-id"] = f"question {number}"
    if settings.resume.keep and getattr(api, "is_resumable", True):
        headers["idempotency-key"] = f"question {number}"
    start = chance.choice(PAUSES)
    stalls = [(start, start + chance.choice((0.5, 3, 20)))] if chance.random() < 0.15 else ()
    leaves = chance.random() < (0.7 if "idempotency-key" in headers else 0.15)
    leaves_after = chance.choice((0, 0.5, 1, 2, 3, 4, 5)) if leaves else None
    return Client(api, body, headers, stalls, leaves_after)


def thread_time(client):
    """The longest that a large request waits for the thread: to be read and accepted, or in one attempt."""
    return 2 * TICK * (len(str(client.body)) > LARGE - 100)


@mock.patch("app.server.room.LARGE_BODY_BYTES", LARGE)
def run(seed):
    """Returns the kinds of thing that happened. A failure names its seed."""
    try:
        return Run(seed).happenings
    except BaseException as failure:
        gateway_number.cache_clear()  # It may have been left with open requests.
        failure.add_note(f"seed {seed}: run it again with `make simulate FIRST={seed} SEEDS=1`")
        raise


class Run:
    def __init__(self, seed):
        gateway, chance = gateway_number(seed // SEEDS_PER_GATEWAY), random.Random(seed)
        settings = gateway.settings
        if settings.resume.keep:  # Its store and its tasks must be this run's own.
            gateway_number.cache_clear()
        self.limits, self.alias = settings.stream, settings.aliases["model"]
        self.happenings = Counter()
        self.vendors = Vendors(chance, trouble=chance.choice((0, 0.3, 0.6, 0.9)), limits=self.limits)
        clients = [client_of(chance, number, settings) for number in range(chance.choice((1, 1, 1, 2)))]
        self.shutdown = None
        with World(gateway, seed) as self.world:
            self.world.network.respond = self.vendors.respond
            self._play(chance, clients)
            for client in clients:
                self._check(client)
            self._check_that_nothing_is_left(clients)

    def _play(self, chance, clients):
        world = self.world
        for client in clients:
            world.loop.call_later(chance.choice(PAUSES), world.start, client)
        if chance.random() < 0.03:
            self.shutdown = world.loop.call_later(chance.choice((2.5, 3, 4)), self._shut_down, clients)
        world.finish(*clients)
        if self.shutdown:
            self.shutdown.cancel()

    def _shut_down(self, clients):
        for client in clients:
            client.task.cancel()

    def _check(self, client):
        question = client.headers["x-request-id"]
        [record] = (record for record in self.world.records if record.client_request_id == question)
        generations = [each for each in self.vendors.generations if question.encode() in each.sent.body]
        assert not record.bug, record.bug
        self._check_attempts(client, record, generations)
        self._check_deadlines(client, generations)
        reading, is_there = client.read(), client.left_at is None and not self.shutdown
        if client.left_at is not None and "idempotency-key" in client.headers and not self.shutdown:
            reading, is_there = self._resume(client) or (reading, False)
        self._check_answer(reading, generations, is_there)
        if is_there:
            assert bool(reading.error) == bool(record.error), "the log and the client disagree"
        if is_there and not self._may_fail(client, generations):
            assert not reading.error, f"nothing went wrong, and yet the client got {reading.error}"
        self.happenings.update(attempt.purpose for attempt in record.attempts)
        self.happenings.update(attempt.outcome for attempt in record.attempts)
        self.happenings.update(repair for attempt in record.attempts for repair in attempt.repairs)
        self.happenings["large"] += bool(thread_time(client))
        self.happenings["whole" if reading.endings else "failed"] += 1

    def _resume(self, first):
        """The client comes back for what follows the last whole event that it got."""
        had = first.content[: first.content.rfind(b"\n\n") + 2]
        if not (ids := re.findall(rb"^id: (.*)$", had, re.MULTILINE)):
            return None
        headers = first.headers | {"last-event-id": ids[-1].decode(), "x-request-id": "again"}
        self.world.finish(second := self.world.start(Client(first.api, first.body, headers)))
        if second.status == 404 and not first.read().text:
            return None  # An answer that failed before any output is not kept.
        self.happenings["resumed"] += 1
        return second.read(had + second.content), True

    def _check_answer(self, reading, generations, is_there):
        """It is one generation's text, whole and once, or the start of that and an error."""
        assert reading.openings <= 1 and reading.endings + bool(reading.error) <= 1, reading
        if is_there:
            assert reading.endings or reading.error, "the response neither finished nor failed"
        if reading.endings:
            good = [each for each in generations if not self._is_refused_leak(each)]
            wholes = [(each.text, each.arguments) for each in good if each.text or each.fault == "empty"]
            assert (reading.text, reading.arguments) in wholes, f"{reading} is none of {wholes}"
        else:
            written = [each.text + each.tail.partition(STOP)[0] + STOP[:-1] for each in generations]
            assert any(text.startswith(reading.text) for text in ("<think", *written)), reading
            assert not (self.limits.hold == "answer" and reading.text), "a held answer was sent in part"
        for at, each in enumerate(generations):
            if each.prefill:
                model = each.sent.json["model"]
                begun = [g.text for g in generations[:at] if g.sent.json["model"] == model and not g.thought]
                assert any(text.startswith(each.prefill) for text in begun), "it goes on from another's text"
                assert each.fault != "empty" or not reading.endings or reading.text != each.text

    def _is_refused_leak(self, generation):
        return generation.is_leaked and self.limits.leaked_calls == "error"

    def _check_attempts(self, client, record, generations):
        logged = Counter(attempt.upstream for attempt in record.attempts if attempt.request_bytes)
        assert logged == Counter(each.sent.upstream for each in generations), "the log misses an attempt"
        purposes, alias = Counter(attempt.purpose for attempt in record.attempts), self.alias
        assert purposes["first"] <= 1 and purposes["continuation"] <= self.limits.continuations
        assert alias.hedge_after or not purposes["hedge"]
        turns = [a for a in record.attempts if a.purpose in ("first", "retry", "hedge")]
        turns_lost = sum(a.outcome in ("upstream_overtaken", "hedge_cancelled") for a in record.attempts)
        targets = len(alias.pool + alias.fallbacks + alias.overflow)
        assert len(turns) - turns_lost <= targets * (self.limits.retries + 1), "too many tries"
        for attempt in record.attempts:
            beside = [a for a in record.attempts if a.started <= attempt.started < a.ended]
            assert len(beside) <= (2 if alias.hedge_after else 1), "too many attempts at once"
            assert attempt.ended <= self._latest_end(client) + 2 * TICK, "past the total"

    def _latest_end(self, client):
        return client.started + self.limits.total_timeout + 2 * thread_time(client)

    def _check_deadlines(self, client, generations):
        limits, is_stored = self.limits, "idempotency-key" in client.headers
        if any(each.sent.ended_at is None for each in generations):
            self.world.wait(LINGER)
        for each in generations:
            assert each.sent.ended_at is not None, "a connection was left open"
            if client.left_at is not None and not is_stored:
                assert each.sent.at <= client.left_at and each.sent.ended_at <= client.left_at + LINGER
            if not client.stalls:
                assert each.sent.longest_silence <= limits.network_timeout + LINGER, "it waited too long"
        if client.stalls or client.ended_at is None or is_stored:
            return
        assert client.ended_at <= self._latest_end(client), "the response came too late"
        if client.body.get("stream", True):
            longest = min(limits.keepalive_interval or 999, limits.heartbeat_interval or 999)
            times = [client.started + thread_time(client), *(at for at, _ in client.pieces)]
            assert all(b - a <= longest + TICK for a, b in pairwise(times)), "a keepalive is missing"

    def _may_fail(self, client, generations):
        limits = self.limits
        patience = min(limits.network_timeout, limits.content_timeout, limits.first_output_timeout or 99)
        seconds = [each.seconds + thread_time(client) for each in generations]
        is_slow, is_late = max(seconds, default=0) >= patience, sum(seconds) >= limits.total_timeout
        faults = {each.fault for each in generations} - {None, "hint", "lingers"}
        return bool(faults or is_slow or is_late or client.stalls) or any(
            map(self._is_refused_leak, generations)
        )

    def _check_that_nothing_is_left(self, clients):
        world, worker = self.world, self.world.worker
        if any(map(thread_time, clients)):
            world.wait(TICK)  # For work in the thread that is no longer awaited.
        assert (worker.open_requests, worker.room.total.bytes, worker.room.by_client) == (0, 0, {})
        for breaker in worker.health._breakers.values():
            assert not (breaker.open_attempts or breaker._is_on_trial), "a target was not released"
        if world.gateway.settings.resume.keep:
            closing = world.loop.create_task(worker.cleanup.aclose())
            world.loop.run(closing.done, world.loop.now + 60)
            closing.result()
            world.wait(1)  # For the alarm that paces the steps with the store.
        assert not (left := [task for task in world.loop.tasks if not task.done()]), (
            f"tasks were left: {left}"
        )
        failed = [task for task in world.loop.tasks if not task.cancelled() and task.exception()]
        assert not failed, f"tasks failed: {failed}"
        assert not world.loop.timers, f"timers were left: {world.loop.timers}"
        assert not world.loop.failures
        world.loop.tasks.clear()  # One that was cancelled keeps its frames.
        assert not any(client.is_still_held for client in clients), "a request is still held in memory"
