"""Health: whether all is well now, the traffic over time, and the state of each target and worker."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass
from time import time
from typing import NamedTuple

from starlette.requests import Request
from starlette.responses import Response

from app.admin.console import formats
from app.admin.console.charts import Axis, Chart, Series
from app.admin.console.outcomes import Tone, outcome_named
from app.admin.console.pages import address, render
from app.admin.context import Admin
from app.admin.query import Query
from app.history.status import Reload, Rest, Status, all_workers
from app.history.traffic import WIDTHS, Counts, by_target
from app.offload import offload
from app.settings.root import DEMO, Settings
from app.store import history
from app.store.base import StoreError
from app.store.history.model import Slot

RECENT_MINUTES = 5  # What "now" means.
# Failures are shown as a concern from this share on, as in the shipped alert, if there are more than a few.
NOTABLE_SHARE, FEW = 0.05, 2
MAX_TARGETS = 12  # Of one upstream.


class Span(NamedTuple):
    name: str
    width: int
    slots: int
    label_every: int
    label_style: str

    def axis(self, now: float) -> Axis:
        end = (int(now) // self.width + 1) * self.width
        starts = range(end - self.slots * self.width, end, self.width)
        return Axis(starts, self.label_every, self.label_style, "minute")


SPANS = {
    "1h": Span("hour", WIDTHS[0], 60, 600, "clock"),
    "24h": Span("24 hours", WIDTHS[1], 48, 4 * 3600, "clock"),
    "7d": Span("7 days", WIDTHS[2], 56, 86400, "weekday"),
}


class Concern(NamedTuple):
    tone: Tone
    title: str
    detail: str
    link: str = ""


@dataclass
class Target:
    name: str
    slots: list[Counts]
    total: Counts
    recent: Counts
    rests: list[Rest]  # One for each worker on which it rests.

    @property
    def upstream(self) -> str:
        return self.name.partition("/")[0]

    @property
    def state(self) -> tuple[str, Tone]:
        if self.rests:
            return "Resting", "bad"
        if _is_notable(self.recent):
            return ("Failing", "bad") if self.recent.failed_share >= 0.5 else ("Unsteady", "warn")
        if self.recent.failed_share >= NOTABLE_SHARE:
            return "Failed lately", "warn"
        return ("Healthy", "good") if self.recent.outcomes["ok"] else ("Idle", "quiet")

    @property
    def trouble(self) -> str | None:
        """The outcome that makes it rest or fail, if it does."""
        if self.rests:
            return self.rests[0].reason
        return _main_cause(self.recent) if self.state[1] in ("warn", "bad") else None

    @property
    def strip(self) -> dict[Tone, list[int]]:
        """Its slots, by how they went."""
        strip: dict[Tone, list[int]] = {}
        for at, counts in enumerate(self.slots):
            share = counts.failed_share
            tone: Tone = "bad" if share >= 0.5 else "warn" if share >= NOTABLE_SHARE else "good"
            strip.setdefault(tone if share or counts.outcomes["ok"] else "quiet", []).append(at)
        return strip


def _is_notable(counts: Counts) -> bool:
    return counts.failed > FEW and counts.failed_share >= NOTABLE_SHARE


def _main_cause(counts: Counts) -> str:
    return counts.failures.most_common(1)[0][0]


def _cause(requests: Counts) -> str:
    return outcome_named(_main_cause(requests)).because("an upstream")


async def page(admin: Admin, request: Request) -> Response:
    chosen = Query(request).choice("span", SPANS, "1h")
    axis, minutes = SPANS[chosen].axis(now := time()), SPANS["1h"].axis(now).starts[-RECENT_MINUTES - 1 :]
    try:
        slots, recent, workers = await asyncio.gather(
            history.traffic(admin.store, axis.starts.step, axis.starts),
            history.traffic(admin.store, minutes.step, minutes),
            all_workers(admin.store),
        )
        store_error = None
    except StoreError as error:  # The page that says so must work without the store.
        slots, recent, workers = [Slot(0, start, {}) for start in axis.starts], [], []
        store_error = str(error)
    own = admin.journal.status()
    workers = [own, *(each for each in workers if (each.host, each.pid) != (own.host, own.pid))]
    values = await offload(_overview, admin.settings, axis, slots, recent, workers, store_error)
    return await render("health.html", spans=SPANS, chosen=chosen, settings=admin.settings, **values)


def _overview(
    settings: Settings,
    axis: Axis,
    slots: list[Slot],
    recent_slots: list[Slot],
    workers: list[Status],
    store_error: str | None,
) -> dict[str, object]:
    over_time = by_target(slots)
    recently = {name: Counts.sum(counts) for name, counts in by_target(recent_slots).items()}
    requests, targets = over_time.pop(""), []
    rests = [rest for worker in workers for rest in worker.resting]
    for name in {*over_time, *(rest.target for rest in rests)}:
        counts = over_time.get(name) or [Counts() for _ in slots]
        own_rests = sorted((rest for rest in rests if rest.target == name), key=lambda rest: -rest.until)
        targets.append(Target(name, counts, Counts.sum(counts), recently.get(name, Counts()), own_rests))
    targets.sort(key=lambda target: (not target.rests, not target.trouble, -target.total.total, target.name))
    reloads = sorted(
        (worker.reload for worker in workers if worker.reload), key=lambda r: (bool(r.error), r.at)
    )
    reload = reloads[-1] if reloads else None
    return {
        "concerns": list(_concerns(recently[""], targets, reload, store_error)),
        "recent": recently[""],
        "recent_minutes": RECENT_MINUTES,
        "total": Counts.sum(requests),
        "traffic": _traffic_chart(axis, requests),
        "waits": _wait_chart(axis, requests),
        "upstreams": _by_upstream(settings, targets),
        "max_targets": MAX_TARGETS,
        "workers": sorted(workers, key=lambda worker: (worker.host, worker.pid)),
        "reload": reload,
        "store_error": store_error,
    }


def _concerns(
    recent: Counts, targets: list[Target], reload: Reload | None, store_error: str | None
) -> Iterator[Concern]:
    """The gravest first."""
    if store_error:
        detail = (
            "Keys work as they were last known. Only this worker's own state can be shown until it is back."
        )
        yield Concern("bad", "The store does not answer", detail)
    if _is_notable(recent):
        title = f"{formats.percent(recent.failed_share)} of requests are failing"
        yield Concern("bad", title, f"Most often, {_cause(recent)}.", address("requests", failed="true"))
    for target in targets:
        if target.trouble and (target.rests or _is_notable(target.recent)):
            outcome = outcome_named(target.trouble)
            cause = outcome.because(f"`{target.upstream}`")
            title = f"{target.name} is {target.state[0].lower()}"
            harm = "" if recent.failed else " No request has failed because of it."
            detail = f"{cause[0].upper()}{cause[1:]}.{harm} {outcome.advice}"
            yield Concern("warn", title, detail, address("requests", tried=target.upstream))
    if recent.failed_share >= NOTABLE_SHARE and recent.failed <= FEW:  # There is little traffic to judge by.
        title = f"{formats.plural(recent.failed, 'request')} failed in the last {RECENT_MINUTES} minutes"
        yield Concern("warn", title, f"It was because {_cause(recent)}.", address("requests", failed="true"))
    if reload and reload.error:
        detail = "The old ones stay until the fault is fixed. It is named under Settings, below."
        yield Concern("warn", "New settings were refused", detail)


def _by_upstream(settings: Settings, targets: list[Target]) -> list[tuple[str, str, list[Target]]]:
    """Each with its vendor. Those in trouble come first, and those with no traffic last."""
    vendors = {name: upstream.vendor for name, upstream in settings.upstreams.items()}
    vendors |= {DEMO: "a script, not a model"} if settings.has_demo else {}
    names = dict.fromkeys([*(target.upstream for target in targets), *vendors])
    return [
        (name, vendors.get(name, "not in the settings"), [t for t in targets if t.upstream == name])
        for name in names
    ]


def _traffic_chart(axis: Axis, slots: list[Counts]) -> Chart:
    series = [
        Series("Answered", "accent", [each.outcomes["ok"] for each in slots]),
        Series(
            "Refused or left", "quiet", [each.total - each.outcomes["ok"] - each.failed for each in slots]
        ),
        Series("Failed", "bad", [each.failed for each in slots]),
    ]
    return Chart("Requests", axis, series, formats.compact, formats.count, least_step=1)


def _wait_chart(axis: Axis, slots: list[Counts]) -> Chart:
    series = [
        Series("95th percentile", "tint", [each.wait(0.95) for each in slots]),
        Series("Median", "accent", [each.wait(0.5) for each in slots]),
    ]
    return Chart(
        "Time to first output", axis, series, _wait_tick, formats.seconds, is_stacked=False, least_step=0.001
    )


def _wait_tick(wait: float) -> str:
    return formats.seconds(wait) if wait else "0"
