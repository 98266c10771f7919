"""Resumable answers."""

from app.store.answers import sqlite, valkey
from app.store.base import Step

# Returns the id of the answer that has the key, this one or an earlier, and whether there is room left.
begin = Step(sqlite.begin, valkey.begin)
# It also drops answers that have expired.
save = Step(sqlite.save, valkey.save)
# Returns a page for each id, from the offset beside it.
read = Step(sqlite.read, valkey.read)
# The writer learns of it from its next receipt.
cancel = Step(sqlite.cancel, valkey.cancel)
# Its key is then free.
delete = Step(sqlite.delete, valkey.delete)
