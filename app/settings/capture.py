"""`[capture]`: whether the server keeps the streams that failed or needed a repair."""

import os
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, PositiveInt

from app.settings.base import Section


def _no_file(folder: Path) -> Path:
    if os.path.isfile(folder):
        raise ValueError("it names a file, not a folder")
    return folder


class CaptureSettings(Section):
    folder: Annotated[Path, AfterValidator(_no_file)] | None = None  # Off without one.
    max_bytes: PositiveInt = 256 * 2**20
    redact: bool = True
