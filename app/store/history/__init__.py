"""What the console shows: the latest requests, counts of traffic over time, and each worker's status."""

from app.store.base import Step
from app.store.history import sqlite, valkey

save = Step(sqlite.save, valkey.save)
search = Step(sqlite.search, valkey.search, is_slow=True)
traffic = Step(sqlite.traffic, valkey.traffic, is_slow=True)
statuses = Step(sqlite.statuses, valkey.statuses)
