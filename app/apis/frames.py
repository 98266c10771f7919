"""Joins a writer's frames into the bytes that are sent."""


def joined(frames: list[bytes]) -> bytes:
    """JSON allows Unicode's line ends raw, but a client that splits lines at them would cut a frame."""
    data = b"".join(frames)
    if 0xE2 not in data and 0xC2 not in data:  # Their first bytes, which are quick to rule out.
        return data
    data = data.replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")
    return data.replace(b"\xc2\x85", rb"\u0085")
