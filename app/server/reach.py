"""Keeps a request from reaching other models than its client may use, or the operator's cloud storage."""

import re
from collections.abc import Iterable
from functools import partial
from typing import Any
from urllib.parse import unquote

from adapters.base import EmbeddingRequest
from adapters.errors import GatewayError
from adapters.json_values import Json
from adapters.request import Native, Request
from app.routing.route import Route, Target
from app.settings.root import Settings
from app.upstream.caller import Caller, budget_check

# Fields that can choose another model, such as OpenRouter's `models` and `preset`, LiteLLM's `fallbacks`, and
# the `model` of an advisor tool.
NAMES_A_MODEL = re.compile(r"(\w+_)?(models?|fallbacks?)|model_?(id|name|list)|preset", re.IGNORECASE)
STORAGE_ADDRESS = re.compile(r"\s*(gs|s3)://", re.IGNORECASE)
MAX_ADDRESS_LENGTH = 4096  # An object's name has at most 1,024 bytes, which may be escaped.

# These hold the client's own data, such as a schema or a call's arguments, on which no vendor acts.
DATA = frozenset(
    (
        *("properties", "$defs", "definitions", "schema", "input_schema", "input_examples", "guided_json"),
        *("metadata", "client_metadata", "annotations", "citations"),
        *("arguments", "args", "response", "action", "operation"),
    )
)
# A string in one of these is only text. An address in any other field may be read by some vendor.
TEXT = frozenset(
    (
        *("text", "content", "system", "instructions", "input", "prompt", "output", "refusal", "thinking"),
        *("reasoning", "reasoning_content", "description", "title", "context", "source", "filename", "name"),
        *("stop", "stop_sequences", "stopSequences", "query", "documents", "role", "type"),
    )
)
PLAIN_TEXT = ("data", "text")  # The field and the type of a document that is given as text.
NESTED = (dict, list, Native)


class BoundModels:
    """A client that is bound to models, or has a budget, may name no model but the request's own."""

    def __init__(self, settings: Settings) -> None:
        self._has_budget = budget_check(settings)

    def check(self, caller: Caller, request: Request | EmbeddingRequest) -> None:
        """Raises a 403."""
        if not self._is_bound(caller):
            return
        passed_on = [dict(request.params), request.vendor_params]
        if isinstance(request, Request):
            passed_on += [tool.fields if isinstance(tool, Native) else tool.extra for tool in request.tools]
        self.check_fields(caller, passed_on)

    def check_fields(self, caller: Caller, passed_on: list[Json]) -> None:
        """Raises a 403."""
        if self._is_bound(caller) and (field := _field_naming_a_model(passed_on)):
            message = f"This key is bound to certain models or a budget, so it may not send `{field}`."
            raise GatewayError(403, "model_not_allowed", message, param=field)

    def _is_bound(self, caller: Caller) -> bool:
        return caller.models is not None or caller.client_models is not None or self._has_budget(caller)


def _field_naming_a_model(value: Any) -> str | None:
    if isinstance(value, Native):
        value = value.fields
    if isinstance(value, dict):
        for name, inner in value.items():
            if inner and isinstance(inner, str | list | dict) and NAMES_A_MODEL.fullmatch(name[-100:]):
                return str(name[-100:])
        value = [inner for name, inner in value.items() if name not in DATA]
    for inner in value if isinstance(value, list) else ():
        if isinstance(inner, NESTED) and inner and (field := _field_naming_a_model(inner)):
            return field
    return None


def storage_addresses(body: Json) -> set[str]:
    """The `gs://` and `s3://` addresses in a client's body, of any API, other than those that are text."""
    found: set[str] = set()
    _search(body, found)
    return found


def _search(fields: Json, found: set[str]) -> None:
    for name, value in fields.items():
        if type(value) is str:
            if name not in TEXT and STORAGE_ADDRESS.match(value) and (name, fields.get("type")) != PLAIN_TEXT:
                found.add(value)
        elif type(value) is dict:
            if name not in DATA and not (name == "input" and str(fields.get("type")).endswith("tool_use")):
                _search(value, found)
        elif type(value) is list and name not in DATA:
            for entry in value:
                if type(entry) is not dict:
                    _search({name: entry}, found)
                elif not (len(entry) == 2 and "role" in entry and type(entry.get("content")) is str):
                    _search(entry, found)  # Most of a long history is a role and a text, and is passed by.


def within_storage_prefixes(route: Route, addresses: Iterable[str]) -> Route:
    """Keeps only the targets that may read all of these addresses. Raises a 403 if none is left."""
    for address in addresses:
        route = route.only(partial(_may_read, address))
        if not route.targets:
            message = f"{address[:200]!r} does not begin with one of the upstream's `storage_prefixes`."
            raise GatewayError(403, "address_not_allowed", message)
    return route


def _may_read(address: str, target: Target) -> bool:
    if len(address) > MAX_ADDRESS_LENGTH:
        return False
    climbs = ".." in re.split(r"[/\\]", unquote(address))
    return address.startswith(tuple(target.upstream.settings.storage_prefixes)) and not climbs
