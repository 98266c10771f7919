"""Two cheaper ways to write to a client than uvicorn's own."""

import asyncio


class DirectWriter:
    """What ASGI's `send` does with a piece of a stream, where there is no task to await it.

    There is one for each connection. Both ways to send return False if that would need a wait.
    """

    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self.is_paused = False
        self._transport = transport

    def send_chunk(self, piece: bytes) -> bool:
        return self.send_plain(b"%x\r\n%b\r\n" % (len(piece), piece))

    def send_plain(self, piece: bytes) -> bool:
        if self.is_paused or self._transport.is_closing():
            return False
        self._transport.write(piece)
        return True


class HeadWithBody:
    """A transport for one response. It sends the head with the body's first bytes, which follow at once."""

    def __init__(self, transport: asyncio.WriteTransport) -> None:
        self._transport = transport
        self._head: bytes | None = None

    def write(self, data: bytes) -> None:
        if self._head is None:
            self._head = data
        else:
            self._transport.write(self._head + data)
            self._head = b""

    def is_closing(self) -> bool:
        return self._transport.is_closing()

    def close(self) -> None:
        self._transport.close()
