"""Real ledgers and the real SQL on a simulated clock, while workers are killed and calls to the store fail.

A seed fixes the whole run. Each request has its own number as its user, so the store shows its charge.
"""

import asyncio
import os
import random
import selectors
import sqlite3
from dataclasses import dataclass

import pytest
from msgspec import msgpack

from app.accounting import periods
from app.store import counts, migrations
from app.store.base import TIMEOUT, StoreError
from app.store.counts.model import LEASE, WINDOW
from tests.accounting.workers import CENT, Worker, a_key, settings

pytestmark = pytest.mark.usefixtures("clean_environment")

SEEDS = range(int(os.environ.get("SEEDS", "12")))
WORKERS, SECONDS = 3, 70
MAX_REQUESTS, MAX_OPEN, BUDGET, KEYS_BUDGET = 20, 3, 600, 150  # Money is in cents.
CLIENTS = {
    "counted": {"requests_per_minute": MAX_REQUESTS},
    "narrow": {"max_open_requests": MAX_OPEN},
    "thrifty": {"budget_usd": BUDGET / 100},
    "free": {},
}
LATEST_ARRIVAL = 3  # A call that timed out may reach the store this much later.
NOTHING = (0, 0)


class SimulatedLoop(asyncio.SelectorEventLoop):
    """Where it would wait, the time jumps ahead."""

    def __init__(self):
        self.now = 1000.0
        selector = selectors.SelectSelector()
        selector.select = self._pass
        super().__init__(selector)

    def time(self):
        return self.now

    def _pass(self, seconds):
        self.now += seconds
        return []


def now():
    return asyncio.get_running_loop().time()


class Process:
    """A worker, and its way to the store."""

    def __init__(self, world):
        self._world = world
        self.cut_until, self.killed_at = 0, None
        self.troubled_at = -1  # When a call last failed.
        self.settled_at = 0  # When the last settlement that the store answered was made.
        self._made_at = {}
        self.tasks = []
        self.worker = Worker(self, world.settings)
        self.worker.ledger.start()

    def kill(self):
        self.killed_at = now()
        for task in self.tasks:
            task.cancel()

    async def take(self, step, report):
        chance, packed = self._world.chance, msgpack.encode(report)

        made_at = self._made_at.setdefault(report.number, now())

        def arrive():
            with self._world.database as database:
                return step.on_sqlite(database, now() + 1e9, msgpack.decode(packed, type=type(report)))

        if self.killed_at:
            await asyncio.Future()
        fate = "lost" if now() < self.cut_until else "well"
        if fate == "well" and chance.random() < self._world.failure_rate:
            fate = chance.choice(["lost", "unanswered", "late", "twice"])
        if fate == "late":
            asyncio.get_running_loop().call_later(chance.uniform(0, LATEST_ARRIVAL), arrive)
        await asyncio.sleep(chance.uniform(0, 0.01))
        if fate == "twice":
            arrive()
        result = arrive() if fate in ("well", "unanswered", "twice") else None
        await asyncio.sleep(chance.uniform(0, 0.01))
        if fate in ("well", "twice"):
            if report.settlement:
                self.settled_at = made_at
            return result
        self.troubled_at = now()
        await asyncio.sleep(chance.choice([0, TIMEOUT - 0.05]))
        raise StoreError(fate)


@dataclass
class Request:
    client: str
    key: str | None
    process: Process
    prompt: int
    token_limit: int
    cents: int
    came: float
    began: float | None = None
    ended: float | None = None
    refused: float | None = None


class World:
    def __init__(self, seed, on_failure, failure_rate=0, kills=False, cuts=False):
        self.chance = random.Random(seed)
        self.settings = settings({"url": "redis://unused"}, on_failure=on_failure, **CLIENTS)
        self.failure_rate, self._kills, self._cuts = failure_rate, kills, cuts
        self.database = sqlite3.connect(":memory:")
        for statement in migrations.statements_after(0):
            self.database.execute(statement)
        self.requests = []
        with asyncio.Runner(loop_factory=SimulatedLoop) as runner:
            runner.run(self._run())
        rows = counts.spend.on_sqlite(self.database, 0, [periods.current("month")], ["user"])
        self.charges = {int(user): (each.requests, each.cost / CENT) for (user,), each in rows}
        self.database.close()

    def admitted(self, client, key=None):
        return [r for r in self.requests if r.began and r.client == client and key in (None, r.key)]

    async def _run(self):
        chance, end = self.chance, now() + SECONDS
        processes, ada = (
            [Process(self) for _ in range(WORKERS)],
            a_key("ada", "thrifty", budget_usd=KEYS_BUDGET / 100),
        )
        while now() < end:
            await asyncio.sleep(chance.expovariate(1.5))
            caller = chance.choice([*CLIENTS, ada])
            for _ in range(chance.choice([1, 1, 2, 12])):
                process = chance.choice(processes)
                process.tasks.append(asyncio.create_task(self._ask(process, caller)))
            await asyncio.sleep(chance.choice([0, 0.01, 0.06, 0.3]))
            at = chance.randrange(WORKERS)
            if self._kills and chance.random() < 0.06:
                processes[at].kill()
                processes[at] = Process(self)
            elif self._cuts and chance.random() < 0.04:
                until = now() + chance.uniform(0, 2 * LEASE)
                for process in chance.choice([processes, [processes[at]]]):
                    process.cut_until = until
        self.failure_rate = 0
        await asyncio.sleep(2 * LEASE + 5 if self._cuts else 15)

    async def _ask(self, process, caller):
        chance = self.chance
        prompt, token_limit = chance.randint(1, 5), chance.randint(1, 30)
        client, key = (caller, None) if isinstance(caller, str) else (caller.name, caller.key_name)
        request = Request(
            client, key, process, prompt, token_limit, prompt + chance.randint(1, token_limit), now()
        )
        user = str(len(self.requests))
        self.requests.append(request)

        async def answer():
            request.began = now()
            await asyncio.sleep(chance.choice([0.001, 0.2, 2, 14]) * chance.random())
            request.ended = now()

        if await process.worker.ask(caller, request.cents, answer, prompt, token_limit, user=user):
            request.refused = now()


@pytest.fixture(autouse=True)
def one_day(monkeypatch):
    monkeypatch.setattr(periods, "time", lambda: 1.8e9)


def check_charges(world):
    for number, request in enumerate(world.requests):
        assert world.charges.get(number, NOTHING) in right_charges(request), request


def right_charges(request):
    """Each is a count of requests and their cents. Only a killed worker's last moment leaves a choice."""
    process, estimate, real = request.process, (1, request.prompt), (1, request.cents)
    if not process.killed_at:
        return [real if request.began else NOTHING]
    if process.troubled_at < process.killed_at - 2:
        assert process.killed_at - (request.ended or 0) < 0.5 or (request.ended or 0) <= process.settled_at
    if request.ended and request.ended < process.settled_at:
        return [real]
    if request.refused and request.refused < process.settled_at:
        return [NOTHING]
    was_told = request.client != "free" or request.came < process.killed_at - 0.05
    was_heard = was_told and process.troubled_at < request.came - 2
    if request.began and (request.began < process.settled_at or was_heard):
        return [estimate, real] if request.ended else [estimate]
    if request.refused and was_heard:
        return [NOTHING]
    return [NOTHING, estimate, real] if request.ended else [NOTHING, estimate]


def most_in_a_minute(requests):
    return max((sum(0 <= r.began - each.began < WINDOW for each in requests) for r in requests), default=0)


def most_open(requests):
    def is_open(request, moment):
        return request.began <= moment < (request.ended or request.process.killed_at)

    return max((sum(is_open(each, r.began) for each in requests) for r in requests), default=0)


def check_budget(world, budget, key=None, process=None):
    """The bound in docs/limits.md: the budget and one request's reservation."""
    admitted = [each for each in world.admitted("thrifty", key) if process in (None, each.process)]
    spent = sum(request.cents for request in admitted)
    assert spent < budget + max((each.prompt + each.token_limit for each in admitted), default=0)
    return spent


@pytest.mark.parametrize("seed", SEEDS)
def test_with_a_store_that_is_well_every_limit_is_met_and_none_is_passed(seed):
    world = World(seed, "allow")
    check_charges(world)
    refused = {request.client for request in world.requests if request.refused and not request.key}
    for client, most, limit in [("counted", most_in_a_minute, MAX_REQUESTS), ("narrow", most_open, MAX_OPEN)]:
        reached = most(world.admitted(client))
        assert reached == limit if client in refused else reached <= limit
    assert check_budget(world, BUDGET) > BUDGET / 4 or "thrifty" not in refused
    check_budget(world, KEYS_BUDGET, "ada")


@pytest.mark.parametrize("seed", SEEDS)
def test_under_refuse_the_limits_hold_while_calls_fail(seed):
    world = World(seed, "refuse", failure_rate=0.1)
    check_charges(world)
    assert most_in_a_minute(world.admitted("counted")) <= MAX_REQUESTS
    assert most_open(world.admitted("narrow")) <= MAX_OPEN
    check_budget(world, BUDGET)
    check_budget(world, KEYS_BUDGET, "ada")


@pytest.mark.parametrize("seed", SEEDS)
def test_under_allow_each_worker_keeps_the_limits_alone(seed):
    world = World(seed, "allow", failure_rate=[0.1, 0.9][seed % 2], cuts=True)
    check_charges(world)
    for process in {request.process for request in world.requests}:
        counted, narrow = (
            [r for r in world.admitted(c) if r.process is process] for c in ("counted", "narrow")
        )
        assert most_in_a_minute(counted) <= MAX_REQUESTS and most_open(narrow) <= MAX_OPEN
        check_budget(world, BUDGET, process=process)
        check_budget(world, KEYS_BUDGET, "ada", process)
    assert max((each.began or each.refused) - each.came for each in world.requests) < 1


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("failure_rate", [0, 0.05])
def test_killed_workers_requests_are_charged_once(seed, failure_rate):
    on_failure = ["allow", "refuse"][seed % 2]
    check_charges(World(seed, on_failure, failure_rate, kills=True, cuts=bool(failure_rate)))
