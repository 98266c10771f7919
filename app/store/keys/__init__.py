"""Issued keys."""

from app.store.base import Step
from app.store.keys import sqlite, valkey

add = Step(sqlite.add, valkey.add)
replace = Step(sqlite.replace, valkey.replace)
changes = Step(sqlite.changes, valkey.changes)
