"""`[conversations]`: whether responses are stored for `previous_response_id`, and how much of them."""

from pydantic import PositiveInt

from app.settings.base import SecondsOrOff, Section


class ConversationSettings(Section):
    keep: SecondsOrOff = 0
    max_bytes: PositiveInt = 512 * 2**20
    max_client_bytes: PositiveInt = 256 * 2**20
