"""TLS for one connection, as bytes in and bytes out.

The event loop's own layer cannot resume a session, and it drops what is still to be read when a write
fails, which is how an upstream's early refusal of a large request gets lost.
"""

import ssl
from collections.abc import Callable
from contextlib import suppress

MAX_RECORD = 16 * 1024

Send = Callable[[bytes | memoryview], None]


class TlsPeer:
    """One host, and the session that spares its next connection the check of a certificate chain."""

    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self.context = context
        self.host = host
        self.session: ssl.SSLSession | None = None


class Tls:
    def __init__(self, peer: TlsPeer, send: Send) -> None:
        """`send` takes the encrypted bytes. The first call of `decrypt` begins the handshake."""
        self.is_ready = False
        self.was_closed = False  # By the peer's closure alert, which no one on the way can forge.
        self.error: ssl.SSLError | None = None
        self._peer = peer
        self._send = send
        self._incoming, self._outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self._ssl = peer.context.wrap_bio(
            self._incoming, self._outgoing, server_hostname=peer.host, session=peer.session
        )
        self._unsent = b""
        self._has_had_data = False

    def write(self, data: bytes | memoryview) -> None:
        if self._unsent:
            data, self._unsent = self._unsent + data, b""
        try:
            self._ssl.write(data)
        except ssl.SSLWantReadError:
            self._unsent = bytes(data)  # The peer is renegotiating, so the bytes wait for the next read.
        self._send(self._outgoing.read())

    def decrypt(self, data: bytes) -> bytes:
        """What came before a closure or an error is returned too."""
        self._incoming.write(data)
        records = []
        try:
            if not self.is_ready:
                self._ssl.do_handshake()
                self.is_ready = True
            while self._incoming.pending and not self.was_closed:  # OpenSSL takes one record at a time.
                records.append(record := self._ssl.read(MAX_RECORD))
                self.was_closed = not record
            if self._unsent:
                self.write(b"")
        except ssl.SSLWantReadError:
            pass
        except ssl.SSLZeroReturnError:
            self.was_closed = True
        except ssl.SSLError as error:
            self.error = error.with_traceback(None)
        if self._outgoing.pending:
            self._send(self._outgoing.read())
        if (plain := b"".join(records)) and not self._has_had_data:
            self._keep_session()
        return plain

    def close(self) -> None:
        """OpenSSL will not resume a session whose connection was never shut down."""
        with suppress(ssl.SSLError):
            self._ssl.unwrap()

    def _keep_session(self) -> None:
        """TLS 1.3 sends its ticket after the handshake, so this waits for the first data."""
        self._has_had_data = True
        if not self._ssl.session_reused:
            self._peer.session = self._ssl.session
