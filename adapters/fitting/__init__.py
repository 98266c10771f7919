"""Fits a request to what its vendor and model are known to refuse, before it is translated.

The limits are data: the options of a preset, and the rules of a model. What the reply needs in return, a
tool's own name and the stop sequences, is left in `Fitted` for the stream stages.
"""

from collections.abc import Sequence

from msgspec import Struct

from adapters.catalog.model_rules import ModelRules
from adapters.catalog.options import Options
from adapters.errors import RequestError
from adapters.fitting.images import without_images
from adapters.fitting.parameter_names import with_plain_parameters
from adapters.fitting.stops import split_stops
from adapters.fitting.tool_names import fitted_names, with_names
from adapters.fitting.tool_schemas import with_fitted_schemas
from adapters.request import Request

MAX_TOOLS = 50_000  # A tool of 15 bytes takes over a hundred times that once it is translated.


class Fitted(Struct):
    request: Request  # As the model sees it.
    clients_names: dict[str, str] = {}  # From the name that the model was given to the client's.
    clients_parameters: dict[str, str] = {}  # The same for their parameters.
    stops: Sequence[str] = ()  # The sequences that the gateway has to apply.
    dropped: Sequence[str] = ()


def fit(request: Request, options: Options, rules: ModelRules, has_stop: bool, is_passed_on: bool) -> Fitted:
    """A request that `is_passed_on` is in the vendor's own API, whose limits its client knows."""
    fitted = Fitted(request)
    if not rules.images and (blind := without_images(request)):
        fitted.request, fitted.dropped = blind, ["messages.image"]
    if is_passed_on:
        return fitted
    if request.tools:
        if len(request.tools) > MAX_TOOLS:
            raise RequestError(f"The gateway translates up to {MAX_TOOLS} `tools`.", "tools")
        if names := fitted_names(request.tools, options.tool_names):
            fitted.request = with_names(fitted.request, names)
            fitted.clients_names = {theirs: ours for ours, theirs in names.items()}
        if rules.plain_parameters:
            fitted.request, fitted.clients_parameters = with_plain_parameters(fitted.request)
        fitted.request = with_fitted_schemas(fitted.request, options.tool_schemas)
    if "stop" in request.params:
        most = options.max_stops if has_stop and rules.stop else 0
        fitted.request, fitted.stops = split_stops(fitted.request, most, options.max_stop_bytes)
    return fitted
