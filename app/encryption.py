"""Authenticated encryption of what the store holds, under keys that only a client's secret gives.

The gateway has no key of its own. So there is none to set up, share or rotate, and none to steal.
Stored data depends on every detail here.
"""

import os
import secrets

from msgspec import json

NONCE_BYTES = 12
SECRET = "[0-9a-f]{32}"


def new_secret() -> str:
    return secrets.token_hex(16)


class Cipher:
    """AES-256-GCM, under a key that HKDF derives from a purpose and some secrets."""

    def __init__(self, purpose: str, *material: str) -> None:
        # A gateway that stores nothing never loads the library.
        from cryptography.hazmat.primitives.ciphers.aead import AESGCM
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        derived = HKDF(SHA256(), 48, None, f"ssegate {purpose}".encode()).derive(json.encode(material))
        self._aes = AESGCM(derived[:32])
        self.address = derived[32:].hex()  # A name to store the data under, which says nothing of the key.

    def encrypt(self, plain: bytes, context: bytes = b"") -> bytes:
        """It decrypts only with the same `context`, so that one piece cannot be put in another's place."""
        nonce = os.urandom(NONCE_BYTES)
        return nonce + self._aes.encrypt(nonce, plain, context)

    def decrypt(self, encrypted: bytes, context: bytes = b"") -> bytes | None:
        """None if it was changed, or is not of this key."""
        from cryptography.exceptions import InvalidTag

        try:
            return self._aes.decrypt(encrypted[:NONCE_BYTES], memoryview(encrypted)[NONCE_BYTES:], context)
        except (InvalidTag, ValueError):
            return None
