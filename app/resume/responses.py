"""What is read back from the stored events of /v1/responses."""

from msgspec import Raw, Struct, json

from app.resume.frames import last_data_in


class Event(Struct):
    response: Raw = Raw()


def response_in(events: bytes) -> bytes:
    """The response that the last of these events carries."""
    return bytes(json.decode(last_data_in(events), type=Event).response)
