"""From a file, if there is one, and the environment to `Settings`."""

import re
import tomllib
from pathlib import Path

from pydantic import ValidationError

from adapters.json_values import Json
from app.settings.base import SettingsError
from app.settings.files import read_text
from app.settings.root import Settings
from app.settings.spelling import Speller, problems


def load_settings(path: Path | None = None) -> Settings:
    """Raises `SettingsError`, as do its two steps."""
    return validated(values_in(path))


def values_in(path: Path | None) -> Json:
    return Speller(Settings, path.parent).spell(_read(path), Settings) if path else {}


def validated(values: Json) -> Settings:
    try:
        return Settings(**values)
    except ValidationError as error:
        raise SettingsError(problems(error)) from None


def _read(path: Path) -> Json:
    try:
        return tomllib.loads(text := read_text(path))
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeError:
        raise SettingsError(f"{path} is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.{_advice_on(path, text)}") from None


def _advice_on(path: Path, text: str) -> str:
    if re.search(r"^model_list *:", text, re.MULTILINE):
        return f" It looks like LiteLLM's. Convert it with `ssegate import litellm {path} > config.toml`."
    return " Settings are TOML, and not YAML." if path.suffix.lower() in (".yaml", ".yml") else ""
