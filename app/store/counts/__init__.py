"""Limits and spend."""

from app.store.base import Step
from app.store.counts import sqlite, valkey

# Takes what a worker has to tell, and admits or refuses its waiting requests.
report = Step(sqlite.report, valkey.report)
# Returns, for each account, its cost in the days or months beside it.
spent = Step(sqlite.spent, valkey.spent)
# Returns the spend of some days or months, grouped by one or more of `Labels`. To group by day, give days.
# With a `Stretch` it may leave out the rows that are not in that.
spend = Step(sqlite.spend, valkey.spend, is_slow=True)
