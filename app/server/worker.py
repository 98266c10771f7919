"""What one worker process keeps from request to request, and over a reload of the settings."""

from collections.abc import Callable

from app.observability.metrics import Metrics
from app.observability.record import Record
from app.observability.request_log import log_request
from app.relay.mends import MendMemory
from app.routing.health import Health
from app.server.body_budget import BodyBudget
from app.upstream.transport import create_client


class Worker:
    def __init__(self) -> None:
        self.client = create_client()
        self.metrics = Metrics()
        self.health = Health()
        self.mends = MendMemory()
        self.bodies = BodyBudget()
        self.open_requests = 0
        self.observers: list[Callable[[Record], None]] = [self.metrics.observe, log_request]

    def begin_request(self) -> None:
        self.open_requests += 1
        self.metrics.open_streams.inc()

    def end_request(self, record: Record) -> None:
        self.open_requests -= 1
        self.metrics.open_streams.dec()
        for observe in self.observers:
            observe(record)
