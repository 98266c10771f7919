"""A stored body is a row of encrypted records, each of which holds the events since the one before.

A record is closed when the store or a reader needs its bytes. So an event costs no encryption of its own, and
the store does not see how long each token is.
"""

from struct import Struct

from app.encryption import Cipher
from app.resume import errors

# Where the record begins in the body, the length of what follows, and whether it is the last. The encryption
# covers these too, so records cannot be reordered or left out.
HEADER = Struct(">QI?")
OVERHEAD = HEADER.size + 28  # A nonce and a tag.


def body_cipher(answer_id: str, secret: str) -> Cipher:
    return Cipher("answer", answer_id, secret)


def record(cipher: Cipher, plain: bytes, offset: int, is_last: bool) -> bytes:
    header = HEADER.pack(offset, len(plain) + OVERHEAD - HEADER.size, is_last)
    return header + cipher.encrypt(plain, header)


class Decrypter:
    """Takes a body in pages, which may end anywhere, and gives what its whole records hold."""

    def __init__(self, cipher: Cipher, offset: int, within: int = 0) -> None:
        """The first page begins at `offset`, and the first `within` bytes of that record are left out."""
        self._cipher = cipher
        self._offset = self._first = offset
        self._within = within
        self._rest = bytearray()
        self._expects_more = False

    def feed(self, page: bytes, offset: int, is_last: bool) -> bytes:
        """Raises a 404 if no record begins at the first offset, and a 410 if the body was changed."""
        if not self._rest:  # A reader skips the records whose events it has had live.
            self._offset = offset
        self._rest += page
        pieces = []
        while (plain := self._next()) is not None:
            pieces.append(plain)
        if is_last and (self._rest or self._expects_more):
            raise errors.not_kept() if pieces or self._expects_more else errors.not_found()
        return b"".join(pieces)

    def _next(self) -> bytes | None:
        rest = self._rest
        if len(rest) < HEADER.size:
            return None
        offset, length, is_last = HEADER.unpack_from(rest)
        if offset != self._offset:
            raise errors.not_found() if self._offset == self._first else errors.not_kept()
        if len(rest) < (size := HEADER.size + length):
            return None
        plain = self._cipher.decrypt(bytes(rest[HEADER.size : size]), bytes(rest[: HEADER.size]))
        if plain is None:
            raise errors.not_kept()
        if self._within and self._within >= len(plain):
            raise errors.not_found()
        del rest[:size]
        plain, self._within = plain[self._within :], 0
        self._offset, self._expects_more = offset + size, not is_last
        return plain
