"""Settings from variables such as `SSEGATE_SERVER__PORT`."""

import json
import os
import re
from pathlib import Path
from typing import Any, get_origin

from pydantic.fields import FieldInfo
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource

from adapters.json_values import Json, merged
from app.settings.base import SettingsError, canonical
from app.settings.spelling import ANY_NAME, Speller, all_paths, fields_of, shorthand_of
from app.settings.upstream import IN_VARIABLES, KEY_SETTINGS

PREFIX = "SSEGATE_"


class Environment(PydanticBaseSettingsSource):
    """The stock source can neither match a name to the file's spelling of it nor tell of a near miss."""

    def __init__(self, root: type[BaseSettings], from_file: Json) -> None:
        super().__init__(root)
        self._from_file = from_file

    def __call__(self) -> Json:
        values: Json = {}
        for variable, text in sorted(os.environ.items()):
            # Compose files make an unset variable an empty one.
            if variable.upper().startswith(PREFIX) and text.strip():
                values = merged(values, self._read(variable, text.strip(), merged(self._from_file, values)))
        for upstream in values.get("upstreams", {}).values():
            if isinstance(upstream, dict) and upstream.keys() & KEY_SETTINGS:  # It replaces the file's key.
                upstream |= {name: None for name in KEY_SETTINGS if name not in upstream}
            for name in IN_VARIABLES if isinstance(upstream, dict) else ():
                if upstream.keys() & (both := {name, f"{name}_env"}):
                    upstream |= dict.fromkeys(both - upstream.keys())
        return values

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        return self().get(field_name), field_name, False

    def _read(self, variable: str, text: str, known: Json) -> Json:
        path = variable[len(PREFIX) :].lower().split("__")
        kind: Any = self.settings_cls
        for name in path:
            fields = fields_of(kind)
            if name != name.strip("_") or not (kind := name and fields.get(name, fields.get(ANY_NAME))):
                self._refuse_near_miss(variable, text)
                return {}
        if shorthand_of(kind) and not text.startswith("{"):
            kind = list[str]
        if fields_of(kind) and not text.startswith("{"):
            self._refuse_near_miss(variable, text)
            raise SettingsError(f"{variable}: this is a table. Give it as JSON, or add `__` and a setting.")
        if path[-2:-1] == ["headers"]:
            path[-1] = path[-1].replace("_", "-")
        value = _parse(variable, text, kind)
        for name in reversed(path):
            value = {name: value}
        return _named_as_in(known, Speller(self.settings_cls, Path()).spell(value, self.settings_cls))

    def _refuse_near_miss(self, variable: str, text: str) -> None:
        if text.startswith("tcp://"):  # Kubernetes sets SSEGATE_SERVER_PORT for a Service `ssegate-server`.
            return
        for path in all_paths(self.settings_cls):
            names = (r"(.+?)" if name == ANY_NAME else "_*".join(name.replace("_", "")) for name in path)
            if match := re.fullmatch(f"_*{'_*'.join(names)}_*", variable[len(PREFIX) :], re.IGNORECASE):
                own = iter(match.groups())
                meant = "__".join(next(own).strip("_") if name == ANY_NAME else name for name in path)
                raise SettingsError(f"{variable}: unknown setting. Did you mean {PREFIX}{meant.upper()}?")


def _parse(variable: str, text: str, kind: Any) -> Any:
    if not (fields_of(kind) or (get_origin(kind) in (list, tuple) and text.startswith("["))):
        return text
    try:
        return json.loads(text)
    except ValueError as error:
        raise SettingsError(f"{variable}: it begins as JSON, but is not: {error}.") from None


def _named_as_in(known: Any, table: Json) -> Json:
    known = known if isinstance(known, dict) else {}
    spellings = {canonical(name): name for name in known}
    named = {spellings.get(canonical(name), name): value for name, value in table.items()}
    return {
        name: _named_as_in(known.get(name), value) if isinstance(value, dict) else value
        for name, value in named.items()
    }
