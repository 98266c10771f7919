"""Google's `generateContent`, on the Gemini API and on Vertex AI."""

from adapters.gemini.api import Gemini
from adapters.gemini.vertex import Vertex

__all__ = ["Gemini", "Vertex"]
