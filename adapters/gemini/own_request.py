"""The body of a request from a client of Gemini's own API. It changes only where Google would refuse it."""

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.errors import RequestError
from adapters.gemini.contents import SIGNATURE, WAIVER
from adapters.gemini.foreign import is_foreign
from adapters.gemini.request import NAMES_OTHER_MODELS, in_camel_case
from adapters.gemini.spelling import camel_name, in_one_spelling, listed, spelled_in
from adapters.history.packed_ids import unpack
from adapters.json_values import Json, non_null_except
from adapters.request import Request
from adapters.translation.params import Params

HAVE_IDS = ("functionCall", "functionResponse")


def passed_on(request: Request, model: str, endpoint: Endpoint, is_vertex: bool) -> tuple[Json, Params]:
    """The body, and what became of the request's fields."""
    request = replace(request, vendor_params=in_camel_case(request.vendor_params))
    params = Params(request, endpoint.vendor, endpoint.rules(model))
    params.take_rest()
    body = {name: value for name, value in request.original.items() if name != "model"}
    for name, config in body.items():
        if camel_name(name) == "generationConfig" and isinstance(config, dict):
            for field in set(map(camel_name, config)).intersection(NAMES_OTHER_MODELS):
                raise RequestError(f"`{name}.{field}` would choose another model than the path's.", name)
    if "tools" in body and "tools" in request.vendor_params:  # The two lists are to be joined.
        body["tools"] = listed(body["tools"])
    contents = _fitted(listed(body["contents"]), is_vertex, needs_signatures=params.rules.thinking != "none")
    return in_one_spelling(params.close(body | {"contents": contents})), params


def _fitted(contents: list[Json], is_vertex: bool, needs_signatures: bool) -> list[Json]:
    fitted = []
    is_first_call = True  # Of a step, which a client may have kept as one content for each frame.
    for content in contents:
        is_first_call |= content.get("role") != "model"
        given = listed(content.get("parts"))
        parts = [
            part if part.keys() == {"text"} else _without_foreign_state(part, is_vertex) for part in given
        ]
        if is_first_call and needs_signatures and content.get("role") == "model":
            for at, part in enumerate(parts):
                if part.get(spelled_in(part, "functionCall")):
                    name, is_first_call = spelled_in(part, SIGNATURE), False
                    parts[at] = part if part.get(name) else part | {name: WAIVER}
                    break
        fitted.append(content if parts == given else content | {"parts": parts})
    return fitted


def _without_foreign_state(part: Json, is_vertex: bool) -> Json:
    kept = {}
    for name, value in part.items():
        known_as = camel_name(name)
        if known_as in HAVE_IDS and isinstance(value, dict) and isinstance(value.get("id"), str):
            # Vertex refuses ids, also those that the gateway gave its calls.
            value = non_null_except(value, "id") if is_vertex else value | {"id": unpack(value["id"])[0]}
        if not (known_as == SIGNATURE and is_foreign(value)):
            kept[name] = value
    return kept
