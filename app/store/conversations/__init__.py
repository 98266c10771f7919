"""Stored responses. The store sees their sizes and how they are chained, and cannot read them."""

from app.store.base import Step
from app.store.conversations import sqlite, valkey

# It makes room by dropping the responses that have gone unused the longest.
save = Step(sqlite.save, valkey.save)
# Renews a response and some of those before it. None if that first one is missing.
follow = Step(sqlite.follow, valkey.follow)
# Returns a response's turn and details, or None.
read = Step(sqlite.read, valkey.read)
# Returns as many of these items as fit in a page, and renews their responses. A missing one is empty.
read_items = Step(sqlite.read_items, valkey.read_items)
# Returns whether it was there.
delete = Step(sqlite.delete, valkey.delete)
# Drops some of the responses that have expired, and returns whether there may be more.
sweep = Step(sqlite.sweep, valkey.sweep)
