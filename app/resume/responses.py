"""What is read back from the stored events of /v1/responses."""

from msgspec import Raw, Struct, json

from app.resume.frames import data_of, start_of_last


class Event(Struct):
    sequence_number: int
    response: Raw = Raw()


def response_in(events: bytes) -> bytes:
    """The response that the last of these events carries."""
    return bytes(last_event_in(events).response)


def last_event_in(events: bytes) -> Event:
    return json.decode(data_of(events[start_of_last(events) :]), type=Event)
