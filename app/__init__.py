"""The gateway. Everything here is internal: the `ssegate` command and its HTTP API are the interface.

bytes -> framing -> vendor adapter -> normalizer -> writer -> bytes
"""
