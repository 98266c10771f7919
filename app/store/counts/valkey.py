"""Limits and spend in Valkey: what goes to the scripts beside this, and what comes back."""

from msgspec import msgpack

from app.store.base import Scripts
from app.store.counts.model import Report, Spend, Standing


async def report(scripts: Scripts, report: Report) -> list[Standing]:
    return msgpack.decode(await scripts.run("counts/report", report), type=list[Standing])


async def spend(scripts: Scripts, period: str) -> list[Spend]:
    return msgpack.decode(await scripts.run("counts/spend", period), type=list[Spend])


async def spent(scripts: Scripts, period: str, client: str) -> int:
    return int(await scripts.run("counts/spent", (period, client)))
