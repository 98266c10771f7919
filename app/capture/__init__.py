"""Replies kept as they arrived: recorded, stored, and redacted so that they can be shown to others."""
