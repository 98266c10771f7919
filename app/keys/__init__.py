"""Keys that are issued while the gateway runs.

The store has them, and each worker has a copy of all in its `Keyring`, so that no request waits for the store
to learn whose key it has. The `Issuer` changes them, for the admin API and for `ssegate keys`.
"""
