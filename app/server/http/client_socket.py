"""The transport that uvicorn is given for a client's connection. It makes writes fewer and cheaper."""

import asyncio
import socket
import struct
from typing import Any

# How every response of uvicorn's begins, also to an HTTP/1.0 client.
OPENING = b"HTTP/1.1 "
CONTINUE = b"HTTP/1.1 100 "
NO_LINGER = struct.pack("ii", 1, 0)
# The waits between looks at a socket whose client may be gone. They double from the first to the longest.
FIRST_LOOK, LONGEST_LOOK = 0.005, 0.5


class ClientSocket(asyncio.Transport):
    __slots__ = ("_head", "_holds_head", "_sent_ahead", "_tcp", "is_paused")

    def __init__(self, tcp: asyncio.Transport) -> None:
        self.is_paused = False
        self._tcp = tcp
        self._holds_head = False
        self._head = b""
        self._sent_ahead = 0  # How many bytes of the next write the client already has.

    def expect_response(self, has_body: bool) -> None:
        """uvicorn writes a head and then at once the start of its body. One packet for both costs less."""
        self._holds_head = has_body

    def write(self, data: bytes) -> None:  # type: ignore[override]
        is_head = self._holds_head and not data.startswith(CONTINUE)
        if self._sent_ahead:
            data, self._sent_ahead = data[self._sent_ahead :], 0
        if is_head:
            self._head, self._holds_head = data, False
        else:
            self._tcp.write(self._head + data)
            self._head = b""

    # These two send a piece of a stream as ASGI's `send` would, but can be called from a plain callback.
    # They return False, and send nothing, if the client is behind or the connection is closing.

    def send_chunk(self, piece: bytes) -> bool:
        return self.send_plain(b"%x\r\n%b\r\n" % (len(piece), piece))

    def send_plain(self, piece: bytes) -> bool:
        if self.is_paused or self._tcp.is_closing():
            return False
        self._tcp.write(piece)
        return True

    def abort_if_gone(self) -> None:
        """Finds out whether a client that closed its side before the response began has left.

        TCP does not say whether it has left or is waiting for the response. But one that has left answers
        any bytes with a reset. So the first bytes of the response, which are always the same, are sent early.
        """
        if not self._sent_ahead:
            self._tcp.write(OPENING)
            self._sent_ahead = len(OPENING)
            self._look_for_reset(FIRST_LOOK)

    def _look_for_reset(self, wait: float) -> None:
        """Polls for a reset, since the event loop no longer watches a socket that it has read to its end."""
        if self._tcp.is_closing():
            return
        if self._tcp.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_ERROR):
            self._tcp.abort()
        else:
            asyncio.get_running_loop().call_later(wait, self._look_for_reset, min(2 * wait, LONGEST_LOOK))

    def reset(self) -> None:
        """A body without chunks ends with its connection, so only a TCP reset shows that it was cut."""
        if not self._tcp.is_closing():
            self._tcp.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, NO_LINGER)
            self._tcp.abort()

    # The rest of what uvicorn asks of a transport.

    def get_extra_info(self, name: str, default: Any = None) -> Any:
        return self._tcp.get_extra_info(name, default)

    def pause_reading(self) -> None:
        self._tcp.pause_reading()

    def resume_reading(self) -> None:
        self._tcp.resume_reading()

    def is_closing(self) -> bool:
        return self._tcp.is_closing()

    def close(self) -> None:
        self._tcp.close()

    def abort(self) -> None:
        self._tcp.abort()
