"""The YAML file, as tables whose entries are taken one by one, so that what is left over is known."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from adapters.json_values import Json
from app.litellm.plain_yaml import PlainLoader
from app.settings.base import SettingsError
from app.settings.files import read_text
from app.settings.spelling import dotted

REFERENCE = re.compile(r"os\.environ/(\w+)|\$\{(\w+)\}", re.ASCII)  # The second is for `envsubst`.
# For these, `false` is not LiteLLM's default.
ON_UNLESS_SET = ("ssl_verify",)


class Table:
    def __init__(self, fields: object, *place: str) -> None:
        self.place = place
        if fields is not None and not isinstance(fields, dict):
            raise SettingsError(f"{dotted(place) or 'The file'}: it must be a mapping of names to values.")
        self.left: Json = {
            name: value.strip() if isinstance(value, str) else value
            for name, value in (fields or {}).items()
            if value not in (None, "", [], {}) or ":" in name  # See `unmoved`.
        }

    def take(self, *names: str) -> Any:
        """The first of these that is there. All are taken."""
        found = [self.left.pop(name) for name in names if name in self.left]
        return found[0] if found else None

    def table(self, name: str) -> "Table":
        return Table(self.take(name), *self.place, name)

    def entries(self, name: str) -> list[Any]:
        if not isinstance(entries := self.take(name) or [], list):
            raise SettingsError(f"{dotted((*self.place, name))}: it must be a list.")
        return entries

    def number(self, *names: str) -> float | None:
        """What is no number is not taken. YAML 1.1 reads `1e-7` as text."""
        for name in names:
            value = self.left.get(name)
            if not isinstance(value, bool) and re.fullmatch(
                r"(\d{1,12}\.?\d*|\.\d+)(e-\d+|e\+?0?\d)?", str(value), re.I
            ):
                number = float(self.left.pop(name))
                return int(number) if number.is_integer() else number
        return None

    def unmoved(self, advice: Mapping[str, str]) -> Iterator[str]:
        for name, value in self.left.items():
            if ":" in name:  # YAML has read the value into the name.
                yield self.note(name.partition(":")[0], "It needs a space after its colon.")
            elif value is not False or name in ON_UNLESS_SET:
                yield self.note(name, advice.get(name, "There is no such setting here."))

    def note(self, name: str, reason: str) -> str:
        """It has names and never a value, which may be a secret."""
        return f"{dotted((*self.place, name))}: {reason}"


def variable_in(value: object) -> str | None:
    found = REFERENCE.fullmatch(value) if isinstance(value, str) else None
    return found and (found[1] or found[2])


def read_config(path: Path) -> Table:
    """With the files that it includes. Raises `SettingsError`."""
    config = _read(path)
    included = config.take("include") or []
    for name in included if isinstance(included, list) else [included]:
        if not (isinstance(name, str) and name.isprintable()):
            raise SettingsError("include: it must be a list of files' names.")
        for section, value in _read(path.parent / name).left.items():
            own = config.left.get(section)
            config.left[section] = own + value if isinstance(own, list) and isinstance(value, list) else value
    if "model_list" not in config.left:
        raise SettingsError(f"{path} has no models in a `model_list`, so there is nothing to import.")
    return config


def _read(path: Path) -> Table:
    try:
        document = yaml.load(read_text(path), PlainLoader)
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except RecursionError:
        raise SettingsError(f"{path} is nested too deeply, or an anchor holds itself.") from None
    except yaml.reader.ReaderError as error:
        raise SettingsError(f"{path} has a control character at offset {error.position}.") from None
    except yaml.MarkedYAMLError as error:  # Its own text would quote the line, which may hold a key.
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = re.sub(r"(alias|tag|handle) ['\"].*", r"\1", error.problem or "")
        raise SettingsError(f"{path} cannot be read as YAML{line}: {problem}.") from None
    return Table(document)
