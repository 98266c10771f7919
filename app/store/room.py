"""How much of its disk SQLite may fill with what is not spend. `start.lua` does this for Valkey."""

import shutil
import sys
from sqlite3 import Connection

# Spend needs little. But SQLite needs room for its log even to delete something, so a full disk stays full.
RESERVED_BYTES, RESERVED_SHARE = 128 * 2**20, 0.25


def spare_bytes(database: Connection) -> int:
    """Anything bulky is stored only if it fits in this."""
    if not (path := database.execute("PRAGMA database_list").fetchone()[2]):
        return sys.maxsize
    disk = shutil.disk_usage(path)
    return disk.free - min(RESERVED_BYTES, int(disk.total * RESERVED_SHARE))
