"""Stage one: bytes, cut anywhere, become whole events."""
