"""Limits and spend."""

from app.store.base import Step
from app.store.counts import sqlite, valkey

report = Step(sqlite.report, valkey.report)
spend = Step(sqlite.spend, valkey.spend, is_slow=True)
spent = Step(sqlite.spent, valkey.spent)
