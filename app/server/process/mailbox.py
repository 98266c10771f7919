"""How the supervisor hands something, such as new settings, to its workers, without waiting for any."""

import mmap
import pickle
import struct
import zlib
from typing import Generic, TypeVar

Value = TypeVar("Value")

HEADER = struct.Struct("QQI")  # The number of the post, and the size and checksum of what follows.
ROOM = 64 * 2**20  # Pages that are never written take no memory.


class Mailbox(Generic[Value]):
    """Memory that only forked processes share. It holds the newest value, which no disk ever sees."""

    def __init__(self, value: Value) -> None:
        self._memory = mmap.mmap(-1, ROOM)
        self._number = 0
        self._value = value

    def post(self, value: Value) -> None:
        content = pickle.dumps(value)
        self._memory.seek(0)
        self._memory.write(HEADER.pack(self._number + 1, len(content), zlib.crc32(content)) + content)
        self._number, self._value = self._number + 1, value

    def newest(self) -> Value:
        """A post that is only half written is passed over: a signal follows when it is whole."""
        number, size, checksum = HEADER.unpack_from(self._memory)
        content = self._memory[HEADER.size : HEADER.size + size]
        if number != self._number and zlib.crc32(content) == checksum and content:
            self._number, self._value = number, pickle.loads(content)
        return self._value
