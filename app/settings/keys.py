"""Keys, wherever they are kept. No message here shows one, not even one pasted into the wrong setting."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, SecretStr

from app.settings.files import read_text

# A variable's name that is safe to show, since no key looks like it.
PLAIN_NAME = re.compile(r"[A-Z]{1,12}|[A-Z0-9]{1,12}(_[A-Z0-9]{1,12})+")
# A file of client keys that breaks off in a shorter one is half written, and anyone could guess that stump.
SHORTEST_KEY = 6


def checked_key(key: SecretStr) -> SecretStr:
    text = key.get_secret_value().strip()
    if not re.fullmatch(r"[!-~]+", text):
        raise ValueError("a key must be one word of ASCII" if text else "the key is empty")
    if re.fullmatch(r"\$\{.*\}|\$[A-Z_]+|os\.environ/.*", text):
        raise ValueError("variables are not expanded. Name one in `api_key_env` or `keys_env`")
    return SecretStr(text)


Key = Annotated[SecretStr, AfterValidator(checked_key)]


def secret_in_variable(variable: str, setting: str) -> str:
    if text := os.environ.get(variable, "").strip():
        return text
    if PLAIN_NAME.fullmatch(variable):
        raise ValueError(f"`{setting}` names the variable {variable}, which is not set. Export it.")
    raise ValueError(f"`{setting}` names a variable that is not set. It takes a name, not the key.")


def keys_in_variable(variable: str, setting: str) -> list[SecretStr]:
    return _at_least_one(_checked(secret_in_variable(variable, setting).split(","), setting), setting)


def keys_in_file(path: Path, setting: str) -> list[SecretStr]:
    return _at_least_one(_listed_in(_text_of(path, setting), setting), setting)


def client_keys_in_file(path: Path, setting: str) -> tuple[list[SecretStr], list[str]]:
    """The keys, and notes for the operator. To empty or remove the file revokes its keys, and is no error."""
    text = _text_of(path, setting, may_be_missing=True)
    if not (keys := _listed_in(text, setting)):
        return [], [f"{_file_name(path)} is empty or missing, so no key from it is accepted."]
    short = f"a key of fewer than {SHORTEST_KEY} characters"
    if len(keys[-1]) < SHORTEST_KEY and _listed_in(text.rpartition("\n")[2], setting):
        advice = "If the file is whole, end it with a line break."
        return keys[:-1], [f"{_file_name(path)} breaks off in {short}, which is not accepted. {advice}"]
    if min(map(len, keys)) < SHORTEST_KEY:
        return keys, [f"{_file_name(path)} has {short}, which is easy to guess."]
    return keys, []


def _file_name(path: Path) -> str:
    """One long word may be a key that was pasted in the place of a path."""
    is_named_as_a_file = 0 < len(path.suffix) <= 5 or "keys" in re.split(r"[_.-]", path.name.lower())
    may_be_key = len(path.name) > 16 and not is_named_as_a_file
    return "the file that it names" if may_be_key and not os.path.exists(path) else f"the file {path}"


def _text_of(path: Path, setting: str, may_be_missing: bool = False) -> str:
    try:
        return read_text(path)
    except UnicodeError:
        raise ValueError(f"`{setting}` names a file that is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        if may_be_missing and isinstance(error, FileNotFoundError):
            return ""
        where = f" in {path.parent}" if os.path.isdir(path.parent) else ""
        raise ValueError(f"`{setting}` names a file{where} that cannot be read: {error.strerror}.") from None


def _listed_in(text: str, setting: str) -> list[SecretStr]:
    """One key a line. Blank lines and those that begin with `#` are passed over."""
    return _checked([line for line in text.splitlines() if not line.lstrip().startswith("#")], setting)


def _checked(texts: list[str], setting: str) -> list[SecretStr]:
    try:
        return [checked_key(SecretStr(text)) for text in texts if text.strip()]
    except ValueError as error:
        raise ValueError(f"in what `{setting}` names, {error}.") from None


def _at_least_one(keys: list[SecretStr], setting: str) -> list[SecretStr]:
    if not keys:
        raise ValueError(f"what `{setting}` names holds no key.")
    return keys
