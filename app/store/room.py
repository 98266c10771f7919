"""How much of its disk SQLite may fill with what is not spend. `start.lua` does this for Valkey."""

import os
import shutil
import sys
from sqlite3 import Connection

# This much of the disk is kept free, for spend and for SQLite's log: on a full disk it cannot even delete.
RESERVED_BYTES, RESERVED_SHARE = 128 * 2**20, 0.25


def spare_bytes(database: Connection) -> int:
    """Anything bulky is stored only if it fits in this."""
    if not (path := database.execute("PRAGMA database_list").fetchone()[2]):
        return sys.maxsize
    disk = shutil.disk_usage(path)
    query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
    to_come: int = max(0, database.execute(query).fetchone()[0] - os.path.getsize(path))  # From the log.
    return disk.free - to_come - min(RESERVED_BYTES, int(disk.total * RESERVED_SHARE))
