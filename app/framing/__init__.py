"""Turns bytes, which the network may cut anywhere, into whole events."""
