"""Limits and spend in Valkey: what goes to the scripts beside this, and what comes back."""

from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from operator import itemgetter

from msgspec import msgpack

from app.store.base import Scripts
from app.store.counts.model import SUMMARY_LABELS, Counters, Labels, Report, Row, Stretch, Verdicts

PAGE_ROWS = 2000

Page = dict[tuple[str, ...], Counters]
_decode_page = msgpack.Decoder(Page).decode
_decode_verdicts = msgpack.Decoder(Verdicts).decode


async def report(scripts: Scripts, report: Report) -> Verdicts:
    settlement = report.settlement
    given = (report.worker, report.number, report.now, report.lease, report.claims, report.wishes)
    spends, estimates = (settlement.spends, settlement.open) if settlement else (None, b"")
    return _decode_verdicts(await scripts.run("counts/report", (*given, spends), estimates))


async def spent(scripts: Scripts, asked: Sequence[tuple[str, Sequence[str]]]) -> list[int]:
    return msgpack.decode(await scripts.run("counts/spent", asked), type=list[int])


async def spend(
    scripts: Scripts, periods: Sequence[str], by: Sequence[str], stretch: Stretch | None = None
) -> list[Row]:
    """A hash has no order, so this reads all rows whatever the stretch."""
    book = "summary" if set(by) <= set(SUMMARY_LABELS) else "details"
    chosen = itemgetter(*map(Labels._fields.index, by))
    sums: dict[str | tuple[str, ...], Counters] = defaultdict(Counters)
    for period in periods:
        async for page in _pages(scripts, book, period):
            for labels, counters in page.items():
                sums[chosen((period, *labels))].add(counters)
    return [((labels,) if isinstance(labels, str) else labels, total) for labels, total in sums.items()]


async def _pages(scripts: Scripts, book: str, period: str) -> AsyncIterator[Page]:
    yield dict(msgpack.decode(await scripts.run("counts/old_spend", period), type=list[Row]))
    seen: set[tuple[str, ...]] = set()  # A scan may return a field twice.
    cursor = "0"
    while True:
        following, packed = await scripts.run("counts/spend", (book, period, cursor, PAGE_ROWS))
        page = _decode_page(packed)
        for repeated in seen.intersection(page):
            del page[repeated]
        seen.update(page)
        yield page
        if (cursor := following.decode()) == "0":
            return
