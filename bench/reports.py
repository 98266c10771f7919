"""`make bench-reports`: how long a report over a busy month takes, and how long it holds up streams."""

import asyncio
import random
import tempfile
import time
from argparse import ArgumentParser
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import uvloop
from msgspec import msgpack
from pydantic import SecretStr

from app.accounting import periods, reports
from app.settings.store import StoreSettings
from app.store import counts, open_store
from app.store.base import Store
from app.store.counts.model import Counters, Labels, Report, Settlement
from bench import options
from bench.features import VALKEY_SERVER, valkey
from bench.gateways import Product
from bench.process import CORES, hardware, running
from bench.results import markdown, number

MONTH = "2026-03"
REQUESTS, USERS, CLIENTS = 1_000_000, 1000, 20
MODELS, TAGS = {"large": 6, "small": 3, "embedding": 1}, {"": 6, "review": 3, "nightly": 1}  # With weights.
GROUPINGS = ("client,model", "user", "day", "day,user", "user,tag,model")
ROWS_PER_REPORT = 500


def month_of_spend() -> list[tuple[Labels, Counters]]:
    chance = random.Random(1)
    days, users = (chance.choices(each, k=REQUESTS) for each in (periods.days_of(MONTH), range(USERS)))
    tags, models = (chance.choices(list(each), list(each.values()), k=REQUESTS) for each in (TAGS, MODELS))
    return [
        (
            Labels(day, f"team-{user % CLIENTS}", "", f"user-{user}@example.com", tag, f"main/{model}"),
            Counters(count, 0, 900 * count, 100 * count, cost=4_000_000 * count),
        )
        for (day, user, tag, model), count in sorted(
            Counter(zip(days, users, tags, models, strict=True)).items()
        )
    ]


async def timed_report(store: Store, grouping: str) -> list[str]:
    """It runs as the admin API runs it, beside a task that stands for a stream."""
    report = asyncio.create_task(reports.rows(store, MONTH, reports.parse_grouping(grouping)))
    began = last = time.perf_counter()
    longest = 0.0
    while not report.done():
        await asyncio.sleep(0.001)
        longest, last = max(longest, (now := time.perf_counter()) - last), now
    if (found := sum(row["requests"] for row in report.result())) != REQUESTS:
        raise SystemExit(f"By {grouping}, the report has {found} requests.")
    return [
        f"`{grouping}`",
        f"{len(report.result()):,}",
        f"{number(last - began)} s",
        f"{longest * 1e3:.0f} ms",
    ]


async def measure(settings: StoreSettings) -> list[list[str]]:
    store, spends = open_store(settings), month_of_spend()
    for at in range(0, len(spends), ROWS_PER_REPORT):
        settlement = Settlement(spends[at : at + ROWS_PER_REPORT], msgpack.encode([]))
        await counts.report(store, Report("bench", at + 1, 0, settlement=settlement))
    del spends
    try:
        return [await timed_report(store, grouping) for grouping in GROUPINGS]
    finally:
        await store.close()


def main() -> None:
    parser = ArgumentParser("make bench-reports ARGS=", description=__doc__)
    options.add_choice(parser, "--stores", ["sqlite", *(["valkey"] if VALKEY_SERVER else [])])
    rows = []
    for name in parser.parse_args().stores:
        with ExitStack() as stack:
            if name == "sqlite":
                settings = StoreSettings(path=Path(stack.enter_context(tempfile.TemporaryDirectory()), "db"))
            else:
                server = stack.enter_context(running(Product("Valkey", valkey, str), "", core=CORES[-1]))
                settings = StoreSettings(url=SecretStr(f"redis://127.0.0.1:{server.port}"))
            rows += [[name, *row] for row in uvloop.run(measure(settings))]
    print(markdown(["Store", "By", "Rows", "Time", "Longest wait of a stream"], rows))
    print(f"\n{REQUESTS:,} requests from {USERS:,} users in one month.\n{hardware()}.")


if __name__ == "__main__":
    main()
