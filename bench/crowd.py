"""Fills a store with a made-up company's keys, requests and spend. The console's tests use it too."""

import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from sqlite3 import Connection
from time import monotonic, time

from msgspec import msgpack

from adapters.deltas import Usage
from adapters.errors import GatewayError
from app.history.entries import entry_of
from app.history.traffic import Tally
from app.keys.ring import digest_of
from app.observability.record import Record
from app.observability.request_log import request_line
from app.results import AttemptResult, Charge
from app.store import counts, history, keys
from app.store.base import Scripts, Step, Store
from app.store.counts.model import NANO, Counters, Labels, Report, Settlement, Spend
from app.store.history.model import Batch
from app.store.keys.model import Key

STEP = 500
TEAMS = {
    "platform": 5,
    "research": 4,
    "support": 2,
    "data": 1.5,
    "design": 0.6,
    "sales": 0.3,
}  # By their use.
JOBS = ("ci", "review-bot", "notebooks", "help-desk", "evals", "search", "triage", "translate")
TAGS = ("", "", "coding", "evals", "chat")
# For each alias: its share, its targets, their usual seconds to first output, and dollars a million tokens.
ALIASES = {
    "smart": (5, [("anthropic", "claude-sonnet-4-5"), ("bedrock", "claude-sonnet-4-5")], 1.1, 4.0),
    "fast": (3, [("openai", "gpt-5-mini"), ("gemini", "gemini-2.5-flash")], 0.5, 0.6),
    "thinker": (1, [("openai", "gpt-5"), ("anthropic", "claude-sonnet-4-5")], 3.0, 3.0),
}


@dataclass(frozen=True)
class Crowd:
    keys: int
    requests: int
    seconds: float = 3600  # Over which the requests ended, up to now.
    spenders: int = 600  # The keys that are in use.
    spends: int = 10_000  # Rows of spend, over the days of this month.


def key_numbered(number: int) -> Key:
    chance = random.Random(number)
    [team] = chance.choices(list(TEAMS), list(TEAMS.values()))
    limits = {"budget_usd": chance.choice([100.0, 200.0, 500.0])} if number % 3 else {}
    name, created = (
        f"{JOBS[number % len(JOBS)]}-{number // len(JOBS) + 1}",
        int(time()) - chance.randrange(10**7),
    )
    return Key(f"key_{number:016x}", team, name, digest_of(f"secret-{number}"), created, limits=limits)


def _add_in_sqlite(database: Connection, now: float, some: Sequence[Key]) -> None:
    for key in some:
        keys.add.on_sqlite(database, now, key)


async def _add_in_valkey(scripts: Scripts, some: Sequence[Key]) -> None:
    for key in some:
        await keys.add.on_valkey(scripts, key)


add_keys = Step(_add_in_sqlite, _add_in_valkey)


async def fill(store: Store, crowd: Crowd) -> None:
    chance = random.Random(1)
    issued = [key_numbered(number) for number in range(crowd.keys)]
    for at in range(0, len(issued), STEP):
        await add_keys(store, issued[at : at + STEP])
    spenders, tally, entries = issued[-crowd.spenders :], Tally(), []
    for number, ended in enumerate(_end_times(chance, crowd), 1):
        record = _request(
            chance, chance.choice(spenders), is_bad_time=0.3 < (time() - ended) / crowd.seconds < 0.37
        )
        tally.count(record, ended)
        entries.append(entry_of(record, request_line(record), ended))
        if len(entries) == STEP or number == crowd.requests:
            await history.save(store, Batch("crowd", number, entries, crowd.requests, tally.take(), ""))
            entries = []
    spends = [_spend(chance, spenders[number % len(spenders)]) for number in range(crowd.spends)]
    for at in range(0, len(spends), STEP):
        settlement = Settlement(spends[at : at + STEP], msgpack.encode([]))
        await counts.report(store, Report("crowd", at + 1, monotonic(), settlement=settlement))


def _end_times(chance: random.Random, crowd: Crowd) -> list[float]:
    """In waves."""
    shares = [step / 1000 for step in range(1000)]
    chosen = chance.choices(shares, [3 + math.sin(7 * share) + share for share in shares], k=crowd.requests)
    return sorted(time() - crowd.seconds * (1 - share - chance.random() / 1000) for share in chosen)


def _request(chance: random.Random, key: Key, is_bad_time: bool) -> Record:
    [alias] = chance.choices(list(ALIASES), [share for share, *_ in ALIASES.values()])
    record = Record("/v1/chat/completions", client=key.client, key=key.name, model=alias, status=200)
    if chance.random() < 0.02:
        record.status, record.error = 429, "rate_limit_exceeded"
        return record
    attempts = list(_attempts(chance, alias, is_bad_time))
    record.started = monotonic() - attempts[-1]["ended"]
    for fields in attempts:
        times = {
            name: record.started + fields[name]
            for name in ("started", "first_output", "ended")
            if name in fields
        }
        record.attempts.append(AttemptResult(**fields | times))
    last = record.attempts[-1]
    dollars = round((last.prompt_tokens + 5 * last.completion_tokens) * ALIASES[alias][3] / 1e6, 6)
    record.charge = Charge(dollars=dollars, by_attempt=[(last, Charge(dollars=dollars))])
    record.error = last.error and last.error.label
    return record


def _attempts(chance: random.Random, alias: str, is_bad_time: bool) -> Iterator[dict]:
    """Their fields, with times from the request's start."""
    _, targets, usual_wait, _ = ALIASES[alias]
    at = 0.002
    for number, (upstream, model) in enumerate(targets):
        fields = {"upstream": upstream, "vendor": upstream, "model": model, "started": at}
        fields["purpose"] = "retry" if number else "first"
        is_struggling = is_bad_time and upstream == "anthropic"
        if not number and chance.random() < (0.6 if is_struggling else 0.01):
            at += chance.uniform(0.5, 3)
            yield fields | {"ended": at, "status": 529, "error": GatewayError(529, "upstream_http_529", "")}
            continue
        output = at + usual_wait * chance.lognormvariate(0.5 * is_struggling, 0.4)
        usage = Usage(
            prompt_tokens=chance.randrange(500, 40_000), completion_tokens=chance.randrange(20, 1500)
        )
        fields |= {
            "first_output": output,
            "ended": output + chance.uniform(0.5, 12),
            "status": 200,
            "usage": usage,
        }
        if chance.random() < (0.4 if is_struggling else 0.003):
            yield fields | {
                "error": GatewayError(502, "upstream_truncated", ""),
                "last_event": "content_block_delta",
            }
        else:
            yield fields | {"finish_reason": "stop", "answered_model": model}
        return


def _spend(chance: random.Random, key: Key) -> Spend:
    today = datetime.now(UTC).date()
    days = [today.replace(day=day) for day in range(1, today.day + 1)]
    [day] = chance.choices(days, [(1 + day.day / 40) * (1 if day.weekday() < 5 else 0.25) for day in days])
    _, targets, _, price = ALIASES[chance.choice(list(ALIASES))]
    requests = chance.randrange(1, 30)
    prompt, completion = requests * chance.randrange(4000, 30_000), requests * chance.randrange(200, 900)
    cost = round((prompt + 5 * completion) * price / 1e6 * NANO)
    counters = Counters(requests, int(chance.random() < 0.2), prompt, completion, cost=cost)
    counters.estimated_cost = cost * (chance.random() < 0.02)
    model = "/".join(targets[chance.random() < 0.15])
    return Labels(day.isoformat(), key.client, key.name, "", chance.choice(TAGS), model), counters
