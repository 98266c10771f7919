"""The settings of a running gateway: when to read them again, and what a reload may change."""

from pathlib import Path
from time import monotonic
from typing import NamedTuple

from adapters.json_values import Json, merged
from app.settings.base import SettingsError
from app.settings.files import Contents, Files
from app.settings.load import validated, values_in
from app.settings.root import Settings

# A file that is still being written may be valid all the same, with half of its keys.
SETTLE = 2.0
FIXED_IN_SERVER = ("host", "port", "workers")


class Update(NamedTuple):
    settings: Settings
    needs_restart: list[str]  # The settings that have changed in the files, and keep their old values here.


class Source:
    """Its methods read files, so an event loop calls them in a thread."""

    def __init__(self, path: Path | None) -> None:
        """Raises `SettingsError`."""
        self._path = path
        self._files = Files()
        with self._files.in_use():
            self._first_values = values_in(path)
            self.settings = validated(self._first_values)  # Whoever applies new ones sets this.
        self._seen: Contents = self._files.contents
        self._seen_since = monotonic()

    @property
    def has_files(self) -> bool:
        return bool(self._files.contents)

    def poll(self, is_forced: bool = False) -> Update | None:
        """New settings, once the files have changed and then come to rest. Raises `SettingsError`."""
        if (now := self._files.on_disk()) != self._seen:
            self._seen, self._seen_since = now, monotonic()
        has_settled = now != self._files.contents and monotonic() - self._seen_since >= SETTLE
        return self._load(now) if has_settled or is_forced else None

    def _load(self, contents: Contents) -> Update:
        """From here on the files of this load are watched, also if it fails for the lack of one."""
        self._files = Files(contents)
        with self._files.in_use():
            settings = validated(values := values_in(self._path))
            if needs_restart := self._fixed_changes(settings):
                settings = self._with_fixed_parts(values, settings)
        if self.settings.has_client_keys and not settings.has_client_keys:
            raise SettingsError("it would take away all client keys and let anyone in. That takes a restart.")
        if self._first_values and not values:  # A command that failed to write the file leaves it empty.
            raise SettingsError(f"{self._path} is empty. To run with no settings takes a restart.")
        return Update(settings, needs_restart)

    def _fixed_changes(self, new: Settings) -> list[str]:
        old = self.settings
        names = [f"server.{n}" for n in FIXED_IN_SERVER if getattr(new.server, n) != getattr(old.server, n)]
        return names if _place_of_store(new) == _place_of_store(old) else [*names, "store"]

    def _with_fixed_parts(self, values: Json, wanted: Settings) -> Settings:
        """They are validated again, since what is safe depends on the address, the workers and the store."""
        running = {name: getattr(self.settings.server, name) for name in FIXED_IN_SERVER}
        values = merged(values, {"server": running}) | {"store": self._first_values.get("store")}
        try:
            settings = validated(values)
        except SettingsError as error:
            raise SettingsError(f"with the address, workers and store that are in use: {error}") from None
        settings.store = self.settings.store  # Its `url_file` may have changed.
        if settings.store and wanted.store:
            changeable = wanted.store.model_dump(include={"on_failure", "history"})
            settings.store = settings.store.model_copy(update=changeable)
        return settings


def _place_of_store(settings: Settings) -> object:
    return settings.store and (settings.store.path, settings.store.url)
