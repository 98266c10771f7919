"""What ASGI's `send` does with a piece of a stream, where there is no task to await it."""

import asyncio


class DirectWriter:
    """One for each client's connection. Both ways to send return False if that would need a wait."""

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
