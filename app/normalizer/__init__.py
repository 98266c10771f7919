"""Stage three: any vendor's deltas become one ordered answer. Every rule here holds for all vendors."""

from app.normalizer.normalizer import Normalizer

__all__ = ["Normalizer"]
