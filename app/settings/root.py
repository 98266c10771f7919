"""All the settings, and the rules that span their sections."""

import re
from typing import Any, Self

from pydantic import SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from adapters.catalog.presets import PRESETS
from app.settings.aliases import AliasSettings, Flattener
from app.settings.base import canonical, suggestion
from app.settings.capture import CaptureSettings
from app.settings.clients import ClientSettings
from app.settings.conversations import ConversationSettings
from app.settings.environment import Environment
from app.settings.prices import PriceSettings, check_price_names
from app.settings.resume import ResumeSettings
from app.settings.server import ServerSettings
from app.settings.spelling import dotted, problems
from app.settings.store import SET_A_STORE, StoreSettings, check_without_store
from app.settings.stream import StreamSettings
from app.settings.upstream import UpstreamSettings, usual_variable

DEMO = "demo"
DEFAULT_HISTORY = 10_000


class Settings(BaseSettings):
    model_config = SettingsConfigDict(extra="forbid")

    default_upstream: str | None = None  # After validation, also the only upstream.
    server: ServerSettings = ServerSettings()
    clients: dict[str, ClientSettings] = {}
    stream: StreamSettings = StreamSettings()
    upstreams: dict[str, UpstreamSettings] = {}
    aliases: dict[str, AliasSettings] = {}  # After validation, with no alias among their targets.
    aliases_only: bool = False
    capture: CaptureSettings = CaptureSettings()
    prices: dict[str, PriceSettings] | None = None  # An empty table turns cost on.
    store: StoreSettings | None = None
    resume: ResumeSettings = ResumeSettings()
    conversations: ConversationSettings = ConversationSettings()

    _has_demo: bool = False
    _notes: list[str] = []

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: Any, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return Environment(settings_cls, init_settings.init_kwargs), init_settings

    @property
    def has_demo(self) -> bool:
        return self._has_demo

    @property
    def notes(self) -> list[str]:
        """What is worth telling at start-up, and no reason not to start."""
        return self._notes

    @property
    def has_client_keys(self) -> bool:
        """Whether the gateway asks for a key. It still does when the files of keys have become empty."""
        return bool(self.server.client_keys or self.server.client_keys_file or self.clients)

    @property
    def takes_issued_keys(self) -> bool:
        """`ssegate keys` can issue one at any time, with no admin key."""
        return bool(self.store and self.clients)

    @property
    def issues_keys(self) -> bool:
        """Whether the settings show that issued keys are meant to be used."""
        has_keyless_client = not all(client.keys for client in self.clients.values())
        return self.takes_issued_keys and (has_keyless_client or bool(self.server.admin_key or self.history))

    @property
    def own_keys(self) -> list[SecretStr]:
        """Those that the settings give to clients, to Prometheus and to the operator."""
        server = self.server
        keys = [*server.client_keys, *(key for client in self.clients.values() for key in client.keys)]
        return keys + [key for key in (server.metrics_key, server.admin_key) if key]

    @property
    def history(self) -> int:
        """How many of the latest requests the store keeps."""
        if self.store and self.store.history is not None:
            return self.store.history
        return DEFAULT_HISTORY if self.server.admin_key else 0

    @property
    def has_several_clients(self) -> bool:
        """Whether callers can differ in `Caller.client_identity`, and so must share a worker fairly."""
        if self.has_client_keys:
            return len(self.clients) + len(set(self.server.client_keys)) > 1
        return any(upstream.use_client_key for upstream in self.upstreams.values())

    @property
    def counts_cost(self) -> bool:
        return self.prices is not None or self.store is not None

    @property
    def keeps_accounts(self) -> bool:
        return self.counts_cost or any(client.has_limits for client in self.clients.values())

    @property
    def lacks_metrics_key(self) -> bool:
        """Whether one client could read another's traffic and spend, if its key opened `/metrics`."""
        server = self.server
        has_several_clients = len(self.clients) + bool(server.client_keys) > 1
        return has_several_clients and not (server.metrics_key or server.public_metrics)

    @model_validator(mode="after")
    def _settle(self) -> Self:
        if not self.upstreams:
            self._has_demo = True
            self._find_upstreams()
        self._check_names()
        self._settle_default()
        flattener = Flattener(self.aliases, [*self.upstreams, *([DEMO] if self.has_demo else [])])
        self.aliases = {name: flattener.flat(name) for name in self.aliases}
        for name, alias in self.aliases.items():
            self._check_alias(place := dotted(("aliases", name)), alias.targets)
            if any(target.count("*") > name.count("*") for target in alias.targets):
                self._notes.append(
                    f"{place}: a target has a `*` that the name lacks, so it is sent as it is."
                )
        self._check_access()
        self._check_admin_key()
        check_price_names(self.prices or (), [*self.upstreams, *([DEMO] if self.has_demo else [])])
        if not self.store:
            keeps = {"resume": self.resume.keep, "conversations": self.conversations.keep}
            check_without_store(self.clients, keeps, self.server.workers)
        return self

    def _find_upstreams(self) -> None:
        """Each usual key variable gives one upstream: that of the first preset which knows it."""
        used = set()
        for vendor in PRESETS:
            if (variable := usual_variable(vendor)) and variable not in used:
                used.add(variable)
                try:
                    self.upstreams[vendor] = UpstreamSettings(vendor=vendor)
                except ValidationError as error:
                    self._notes.append(f"{variable} is set, but gives no upstream: {problems(error)}")

    def _check_names(self) -> None:
        for section in ("upstreams", "clients"):
            for name in getattr(self, section):
                if not re.fullmatch(r"[\w.-]{1,64}", name, re.ASCII):
                    raise ValueError(
                        f"{dotted((section, name))}: a name holds only letters, digits and `_-.`"
                    )

    def _settle_default(self) -> None:
        if self.default_upstream:
            if not (name := self._upstream_named(self.default_upstream)):
                hint = suggestion(self.default_upstream, self.upstreams)
                raise ValueError(f"default_upstream: there is no such upstream. {hint}")
            self.default_upstream = name
        elif len(self.upstreams) == 1:
            [self.default_upstream] = self.upstreams

    def _check_alias(self, place: str, targets: list[str]) -> None:
        names = (self._upstream_named(target.partition("/")[0]) for target in targets)
        callers_key_goes_to = {name for name in names if name and self.upstreams[name].use_client_key}
        if len(callers_key_goes_to) > 1:
            raise ValueError(f"{place}: it would show a caller's key to more than one upstream.")

    def _check_access(self) -> None:
        server = self.server
        if not (self.has_client_keys or server.is_loopback or server.allow_anonymous):
            raise ValueError(
                "server.host: it is not a loopback address and there are no client keys, so anyone who can "
                "reach it could spend your vendor keys. Either set `server.client_keys` "
                "(SSEGATE_SERVER__CLIENT_KEYS), or, if something else guards the gateway, "
                "`server.allow_anonymous = true` (SSEGATE_SERVER__ALLOW_ANONYMOUS)."
            )
        if "*" in server.cors_origins and not self.has_client_keys:
            raise ValueError(
                "server.cors_origins: without client keys, `*` lets any web page spend your keys."
            )
        self._notes += [f"server.client_keys_file: {note}" for note in server.notes]
        for name, client in self.clients.items():
            self._notes += [f"{dotted(('clients', name, 'keys_file'))}: {note}" for note in client.notes]
        if self.lacks_metrics_key:
            self._notes.append("With several clients, /metrics is closed until `server.metrics_key` is set.")
        owners = {dotted(("clients", name)): client.keys for name, client in self.clients.items()}
        first_owners: dict[SecretStr, str] = {}
        for owner, keys in ({"server.client_keys": server.client_keys} | owners).items():
            for key in keys:
                if (first := first_owners.setdefault(key, owner)) != owner:
                    raise ValueError(f"{first} and {owner} have the same key. Give each its own.")

    def _check_admin_key(self) -> None:
        server = self.server
        if server.admin_key and not self.store:
            raise ValueError(f"server.admin_key: keys and the history are kept in a store. {SET_A_STORE}")
        if server.admin_key and self.own_keys.count(server.admin_key) > 1:
            raise ValueError("server.admin_key: it is also a client's or the metrics' key. Give it its own.")

    def _upstream_named(self, name: str) -> str | None:
        return next((known for known in self.upstreams if canonical(known) == canonical(name)), None)
