"""A certificate authority that lasts for one benchmark. Gateways trust it alone, and verify as usual."""

import ssl

import trustme

AUTHORITY = trustme.CA()
TRUSTED_FILE = "authority.pem"  # In each gateway's folder.


def server_context() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert("127.0.0.1", "localhost").configure_cert(context)
    return context
