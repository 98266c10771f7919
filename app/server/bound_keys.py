"""A key that is bound to certain models must not reach others through a vendor's own fields."""

from collections.abc import Mapping

from adapters.errors import GatewayError
from adapters.request import Native, Request
from adapters.translation.params import NAMES_OTHER_MODELS
from app.upstream.caller import Caller


def refuse_other_models(caller: Caller, *passed_on: Mapping[str, object]) -> None:
    if caller.models is not None:
        for field in NAMES_OTHER_MODELS & {name.lower() for fields in passed_on for name in fields}:
            message = f"This key is bound to certain models, so it may not send `{field}`."
            raise GatewayError(403, "model_not_allowed", message, param=field)


def refuse_advisors(caller: Caller, request: Request) -> None:
    """Claude's advisor tool asks a second model, which it names. OpenAI's image tool has to name one."""
    if caller.models is not None:
        own = request.vendor_params.get("tools")
        tools = [tool.fields for tool in request.tools if isinstance(tool, Native)]
        if any(
            isinstance(tool, dict) and "model" in tool and tool.get("type") != "image_generation"
            for tool in tools + (own if isinstance(own, list) else [])
        ):
            message = "This key is bound to certain models, so it may not send a tool with a `model`."
            raise GatewayError(403, "model_not_allowed", message, param="tools")
