"""Turns any vendor's deltas into one ordered answer. Every rule here holds for all vendors."""

from app.normalizer.normalizer import Normalizer

__all__ = ["Normalizer"]
