"""`[resume]`: whether answers are kept for clients that come back, and how much of them."""

from pydantic import PositiveInt

from app.settings.base import Seconds, SecondsOrOff, Section


class ResumeSettings(Section):
    keep: SecondsOrOff = 0
    unattended: Seconds = 120
    max_answer_bytes: PositiveInt = 32 * 2**20
    max_bytes: PositiveInt = 512 * 2**20
