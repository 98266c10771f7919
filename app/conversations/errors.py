"""Why a stored response or item cannot be used. The messages hold no id, since an id is a key."""

from adapters.errors import GatewayError, RequestError

WHY = "It may have expired (`conversations.keep`), been deleted or pushed out, or never been stored."


def no_response() -> GatewayError:
    return GatewayError(404, "answer_not_found", f"This client has no such response. {WHY}")


def broken_chain(is_last_link: bool) -> RequestError:
    which = "The previous response" if is_last_link else "An earlier response of this conversation"
    message = f"{which} was not found. {WHY} Send the whole conversation in `input`."
    return RequestError(message, "previous_response_id", "previous_response_not_found")


def no_item(param: str) -> RequestError:
    message = f"The item that `{param}` refers to was not found. {WHY} Send the whole item."
    return RequestError(message, param, "item_not_found")


def history_too_large(limit: int, unit: str) -> GatewayError:
    message = f"The stored history has more than {limit} {unit} (`server.max_request_{unit}`)."
    return GatewayError(413, "request_too_large", message)
