"""Tags and users, and the reports that group by them."""

import csv
import io

import pytest
from pydantic import ValidationError

from app.accounting import labels, periods, reports
from app.observability.record import Record
from app.settings.clients import ClientSettings
from app.store import open_store
from app.store.counts.model import Counters
from tests.accounting.workers import a_key, a_worker, settings

pytestmark = pytest.mark.usefixtures("clean_environment")


@pytest.mark.anyio
async def test_every_grouping_has_the_same_total(shared_place, monkeypatch):
    async def fail():
        raise OSError

    async with a_worker(settings(shared_place.fields, team={}, other={})) as worker:
        monkeypatch.setattr(periods, "time", lambda: periods.end_of("2026-02-28").timestamp())  # A Sunday.
        await worker.ask(a_key("ada"), 5, user="=1+1", tag="night")
        monkeypatch.setattr(periods, "time", lambda: periods.end_of("2026-03-01").timestamp())
        await worker.ask("team", 7, tag="night")
        await worker.ask("other", 9, user="bob")
        with pytest.raises(OSError):
            await worker.ask(meanwhile=fail)
    store = open_store(shared_place.settings)

    async def spend(period, by):
        rows = await reports.rows(store, periods.parse(period), names := reports.parse_grouping(by))
        return [(*(row[name] for name in names), row["spent_usd"]) for row in rows]

    assert await spend("2026-03", "tag") == [("night", 0.12), (None, 0.09)]
    assert await spend("2026-03", "Day, ") == [("2026-03-01", 0.05), ("2026-03-02", 0.16)]
    assert await spend("2026-w10", "client,user") == [("other", "bob", 0.09), ("team", None, 0.07)]
    assert await spend("2026-03-01", "key") == [("ada", 0.05)]
    for by in ("client,model", "client,key,user,tag,model,day"):
        rows = await reports.rows(store, "2026-03", by.split(","))
        sums = [sum(row[name] for row in rows) for name in ("requests", "failed_requests", "spent_usd")]
        assert sums == pytest.approx([4, 1, 0.21])
    rows = await reports.rows(store, "2026-03", ["user"])
    table = list(csv.DictReader(io.StringIO(reports.as_csv(rows, ["user"]))))
    assert list(table[0]) == list(rows[0]) and [row["user"] for row in table] == ["bob", "", "'=1+1"]
    await store.close()


@pytest.mark.parametrize("text", ["", "year", "2026-13", "2026-02-30", "2026-W54", "9999-12", "2026-3"])
def test_a_period_that_the_calendar_lacks_is_refused(text):
    with pytest.raises(ValueError, match="such as"):
        periods.parse(text)


def test_a_week_may_span_two_years():
    assert periods.days_of("2026-W53")[::6] == ["2026-12-28", "2027-01-03"]


@pytest.mark.parametrize("text", ["", "team", "client;model"])
def test_an_unknown_grouping_is_refused(text):
    with pytest.raises(ValueError, match="client, key"):
        reports.parse_grouping(text)


@pytest.mark.parametrize(
    ("user_from", "body", "user"),
    [
        ("body", {"user": "ada", "safety_identifier": "bob"}, "ada"),
        ("body", {"user": 7, "safety_identifier": "bob"}, "bob"),
        ("body", {"user": "", "metadata": {"user_id": "é" * 200}}, "é" * 128),
        ("body", {"user": "a\ud800"}, "a?"),
        ("body", {"metadata": "ada"}, None),
        ("Header: X-User", {"user": "ada"}, "Zoë"),
        ("header:x-browser", {}, "Zoë"),
        ("header:x-missing", {"user": "ada"}, None),
    ],
)
def test_a_user_comes_from_where_the_client_says(user_from, body, user):
    headers = {"x-user": "Zoë".encode().decode("latin-1"), "x-browser": "Zoë"}
    assert labels.user_of(ClientSettings(user_from=user_from).user_from, headers, body) == user


@pytest.mark.parametrize(
    "user_from", ["", "user", "header:", "body:user", "header:a b", "header:Authorization"]
)
def test_a_user_cannot_come_from_nowhere_or_from_a_key(user_from):
    with pytest.raises(ValidationError):
        ClientSettings(user_from=user_from)


def test_labels_are_bounded_for_each_client_and_day(monkeypatch):
    monkeypatch.setattr(labels, "MOST", {"user": 3, "tag": 2, "model": 1})
    monkeypatch.setattr(labels, "MOST_COMBINATIONS", 4)
    labeller = labels.Labeller()

    def label(user, tag, model="m", client="team"):
        return "".join(labeller.labels(Record("", client=client, user=user, tag=tag), model)[3:]).replace(
            labels.OTHER, "*"
        )

    asked = ["axm", "bym", "czm", "dxn", "aym", "axm", "bym"]
    assert [label(*each) for each in asked] == ["axm", "bym", "c*m", "*x*", "**m", "axm", "bym"]
    assert label(*"dzn", "other") == "dzn"
    monkeypatch.setattr(periods, "time", lambda: 0)
    assert label(*"dzn") == "dzn"


@pytest.mark.parametrize(
    ("user", "cell"),
    [*((f"{start}1", f"'{start}1") for start in "=+-@"), ("a\x1b[2J\0", "a\\x1b[2J\\x00"), ("a-é", "a-é")],
)
def test_a_label_in_csv_stays_text(user, cell):
    assert reports.as_csv([{"user": user}], ["user"]).splitlines()[1] == cell


def test_pages_give_each_row_once_while_costs_change():
    costs, after, names = {"": 1, "a": 2, "b": 3, "c": 4, "d": 5}, (), []
    while after is not None:
        stored = [((name,), Counters(cost=cost)) for name, cost in reversed(costs.items())]
        rows, after = reports.page(stored, "2026-03", ("key",), after, 2)
        names.append([row["key"] for row in rows])
        costs["b"] += 10
    assert names == [["a", None], ["b", "c"], ["d"]]
