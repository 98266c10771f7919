"""What a model's name stands for."""

from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from adapters.json_values import Json
from app.settings.stream import StreamSettings
from app.upstream.caller import Caller
from app.upstream.upstream import Upstream

# The upstream's name and address, the model, and a hash of the caller's own vendor key if that is used.
TargetKey = tuple[str, str, str, int]


class Target(Struct, frozen=True):
    """A model on an upstream."""

    upstream: Upstream
    model: str

    def key(self, caller: Caller) -> TargetKey:
        """What is learned of a target is kept under this: over a reload, and for one vendor account."""
        upstream = self.upstream
        account = hash(caller.vendor_key) if upstream.settings.use_client_key else 0
        return upstream.name, upstream.adapter.endpoint.base_url, self.model, account


class Route(Struct, frozen=True):
    vendor: str  # That of the first target in the settings. A request's `vendor_params` are meant for it.
    pool: dict[Target, float] = {}  # With their weights.
    fallbacks: list[Target] = []
    overflow: list[Target] = []
    hedge_after: float = 0
    defaults: Json = {}  # For the fields that a request leaves out.

    @property
    def targets(self) -> list[Target]:
        """In the order of the settings, without the overflow."""
        return [*self.pool, *self.fallbacks]

    @property
    def settings(self) -> StreamSettings:
        """The settings that span attempts, such as `retries` and `total_timeout`, are the first target's."""
        return self.targets[0].upstream.stream

    def only(self, is_wanted: Callable[[Target], bool]) -> "Route":
        return replace(
            self,
            pool={target: weight for target, weight in self.pool.items() if is_wanted(target)},
            fallbacks=list(filter(is_wanted, self.fallbacks)),
            overflow=list(filter(is_wanted, self.overflow)),
        )
