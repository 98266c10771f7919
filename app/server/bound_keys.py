"""A key that is bound to certain models must not reach others through a relay's own fields."""

from adapters.errors import GatewayError
from adapters.json_values import Json
from adapters.translation.params import NAMES_OTHER_MODELS
from app.upstream.caller import Caller


def refuse_other_models(caller: Caller, *passed_on: Json) -> None:
    if caller.models is not None:
        for field in NAMES_OTHER_MODELS & {name.lower() for fields in passed_on for name in fields}:
            message = f"This key is bound to certain models, so it may not send `{field}`."
            raise GatewayError(403, "model_not_allowed", message, param=field)
