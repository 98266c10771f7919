"""What a worker goes by while it cannot ask the store."""

import pytest

from app.accounting import periods
from app.accounting.allowance import Allowance
from app.settings.clients import Limits
from app.store.counts.model import LEASE, WINDOW, Standing, Tally

OTHERS = Tally(requests=2, open=3, spent=40, reserved=500)


@pytest.fixture
def allowance(monkeypatch):
    monkeypatch.setattr(periods, "time", lambda: 0)
    return Allowance("team", "", Limits(budget_usd=1, budget_period="day"))


def test_other_workers_open_requests_count_for_a_lease_and_their_spend_for_good(allowance):
    allowance.hear(allowance.claim(True), Standing(6000, [], OTHERS), 100, 7)
    assert allowance.tally(101) == Tally(requests=2, open=3, spent=6040, reserved=500)
    assert allowance.tally(100 + LEASE) == Tally(requests=2, spent=6040)
    assert allowance.tally(100 + WINDOW) == Tally(spent=6040)


def test_an_answer_about_yesterday_does_not_count_today(allowance, monkeypatch):
    claim = allowance.claim(True)
    monkeypatch.setattr(periods, "time", lambda: periods.DAY)
    allowance.count(100, 0, 0, 7)
    allowance.hear(claim, Standing(6000, [], Tally(spent=40)), 100, 7)
    assert allowance.tally(100).spent == 7
