"""`[capture]`: whether the server keeps the streams that failed or needed a repair."""

from pathlib import Path

from pydantic import PositiveInt

from app.settings.base import Section


class CaptureSettings(Section):
    folder: Path | None = None  # Off without one.
    max_bytes: PositiveInt = 256 * 2**20
    redact: bool = True
