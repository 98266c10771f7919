"""`[stream]`, and its overrides in `[upstreams.NAME.stream]`."""

from typing import Literal

from pydantic import NonNegativeInt, PositiveInt

from adapters.base import DEFAULT_MAX_STATE_BYTES
from app.settings.base import Seconds, SecondsOrOff, Section


class StreamSettings(Section):
    keepalive_interval: SecondsOrOff = 15
    heartbeat_interval: SecondsOrOff = 60
    connect_timeout: Seconds = 10
    network_timeout: Seconds = 300
    first_output_timeout: SecondsOrOff = 0
    content_timeout: Seconds = 600
    total_timeout: Seconds = 3600
    max_event_bytes: PositiveInt = 32 * 2**20
    max_response_bytes: PositiveInt = 256 * 2**20
    max_state_bytes: NonNegativeInt = DEFAULT_MAX_STATE_BYTES
    retries: NonNegativeInt = 1
    continuations: NonNegativeInt = 0
    mend_requests: bool = True
    strict: bool = False
    # Unless it is set, "error" on an open-model upstream and "text" on any other.
    leaked_calls: Literal["error", "lift", "text"] | None = None
    hold: Literal["nothing", "calls", "answer"] = "nothing"
    max_repetition: NonNegativeInt = 0

    def over(self, defaults: "StreamSettings") -> "StreamSettings":
        return defaults.model_copy(update=self.model_dump(exclude_unset=True))
