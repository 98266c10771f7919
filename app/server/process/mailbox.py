"""How the supervisor hands new settings to its workers, without waiting for any of them."""

import mmap
import pickle
import struct
import zlib

from app.settings.root import Settings

HEADER = struct.Struct("QQI")  # The number of the reload, and the size and checksum of what follows.
ROOM = 64 * 2**20  # Pages that are never written take no memory.


class Mailbox:
    """Memory that only forked processes share. It holds the newest settings, which no disk ever sees."""

    def __init__(self, settings: Settings) -> None:
        self._memory = mmap.mmap(-1, ROOM)
        self._number = 0
        self._settings = settings

    def post(self, settings: Settings) -> None:
        content = pickle.dumps(settings)
        self._memory.seek(0)
        self._memory.write(HEADER.pack(self._number + 1, len(content), zlib.crc32(content)) + content)
        self._number, self._settings = self._number + 1, settings

    def newest(self) -> Settings:
        """A post that is only half written is passed over: a signal follows when it is whole."""
        number, size, checksum = HEADER.unpack_from(self._memory)
        content = self._memory[HEADER.size : HEADER.size + size]
        if number != self._number and zlib.crc32(content) == checksum and content:
            self._number, self._settings = number, pickle.loads(content)
        return self._settings
