"""How long the console and the admin API take on a full store, and how long they hold open streams up."""

import asyncio
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from statistics import median
from tempfile import TemporaryDirectory
from time import monotonic

import httpx
import uvloop

from app.keys.ring import digest_of
from app.settings.store import StoreSettings
from app.store import open_store
from app.store.keys.model import Key
from bench import crowd, options, replies
from bench.gateways import KEY, ssegate_at
from bench.results import markdown, number
from bench.rig import Rig, warmed_up

SIZE = 100_000  # Of the keys, and of the history.
ADMIN_KEY = "admin-0123456789abcdef0123456789abcdef"
# The benchmarks' own key, as one that was issued. It has limits too, none of which is reached.
ISSUED = Key(
    "key_bench", "bench", "bench", digest_of(KEY), 0, limits={"budget_usd": 1e6, "requests_per_minute": 10**7}
)
FIRST_KEY = crowd.key_numbered(0).id
CALLS = [
    *(
        f"GET /admin/{view}"
        for view in ("", "?span=7d", "spend", "spend?by=key", "spend?by=model", "spend.csv")
    ),
    *(f"GET /admin/{view}" for view in ("requests", "requests?key=none", "requests/{oldest}")),
    *(f"GET /admin/{view}" for view in ("keys", "keys?search=none", f"keys/{FIRST_KEY}")),
    *(
        f"GET /admin/api/{call}"
        for call in ("keys?limit=1000", "keys?client=none", "usage", "usage?by=client,key")
    ),
    *(
        f"GET /admin/api/{call}"
        for call in ("requests?limit=1000", "requests?failed=true", "requests?request_id=0")
    ),
    "POST /admin/api/keys",
    f"PATCH /admin/api/keys/{FIRST_KEY}",
]
STREAMS, EVENTS = 5, 25


def fill(place: dict[str, str], scale: float, spenders: int = 600) -> str:
    """Returns the `[store]` table."""

    async def work() -> None:
        store, size = open_store(StoreSettings(**place)), options.scaled(SIZE, scale)
        await crowd.fill(store, crowd.Crowd(size, size, 86400, spenders, size))
        await crowd.add_keys(store, [ISSUED])
        await store.close()

    print("Filling a store", file=sys.stderr)
    uvloop.run(work())
    return "[store]\n" + "".join(f'{name} = "{value}"\n' for name, value in place.items())


@contextmanager
def full_sqlite(scale: float, spenders: int = 600) -> Iterator[str]:
    with TemporaryDirectory() as folder:
        yield fill({"path": f"{folder}/ssegate.db"}, scale, spenders)


async def measure(store: str, args: Namespace) -> dict[str, tuple[float, float]]:
    """For each call, its median time and the longest delay of an event meanwhile, in milliseconds."""
    teams = "".join(f"[clients.{team}]\nbudget_usd = 1e5\n" for team in (*crowd.TEAMS, "bench"))
    settings = f'admin_key = "{ADMIN_KEY}"\n{teams}{store}history = {2 * SIZE}\n'
    async with warmed_up(ssegate_at(args.program, settings=settings), "openai") as rig:
        address, headers = f"http://127.0.0.1:{rig.process.port}", {"authorization": f"Bearer {ADMIN_KEY}"}
        async with httpx.AsyncClient(base_url=address, headers=headers, timeout=60, trust_env=False) as http:
            oldest = (await http.get("/admin/api/requests?failed=true&limit=1000")).json()["data"][-1][
                "request_id"
            ]
            numbers, results = count(), {}
            for call in CALLS:
                verb, path = call.format(oldest=oldest).split()
                samples = [await _timed(rig, http, verb, path, next(numbers)) for _ in range(args.runs)]
                results[call] = median(took for took, _ in samples), max(delay for _, delay in samples)
    return results


async def _timed(rig: Rig, http: httpx.AsyncClient, verb: str, path: str, serial: int) -> tuple[float, float]:
    body = {"POST": {"client": "bench", "name": f"new-{serial}"}, "PATCH": {"budget_usd": serial}}.get(verb)
    question = rig.question(replies.paced("openai", EVENTS))
    is_over = asyncio.Event()

    async def stream() -> float:
        longest = 0.0
        while not is_over.is_set():
            rig.check(answers := await rig.ask(question, STREAMS, STREAMS, ramp=0.02))
            longest = max(longest, *(delay for answer in answers for delay in answer.delays_ms()))
        return longest

    streaming = asyncio.create_task(stream())
    await asyncio.sleep(0.1)
    started = monotonic()
    (await http.request(verb, path, json=body)).raise_for_status()
    took = monotonic() - started
    is_over.set()
    return took * 1000, await streaming


def table(stores: dict[str, str], args: Namespace) -> str:
    results = {name: uvloop.run(measure(store, args)) for name, store in stores.items()}
    header = [
        "Call",
        *(f"{what} on {name}" for name in stores for what in ("Time", "Longest delay of an event")),
    ]
    rows = [
        [f"`{call.replace(FIRST_KEY, 'ID').format(oldest='ID')}`"]
        + [f"{number(value)} ms" for each in results.values() for value in each[call]]
        for call in CALLS
    ]
    return markdown(header, rows)
