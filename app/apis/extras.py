"""What an answer holds beside its prose and calls: citations, logprobs and a vendor's own fields.

Every API that has no place of its own for one of them shows it under the same name, which is OpenAI's.
"""

from adapters.deltas import Citation, Finish, Logprobs, VendorFields
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.request import Inline, inline

Extra = Citation | Logprobs | VendorFields
NO_AUDIO = {"id": "", "data": "", "transcript": "", "expires_at": 0}


class Pieces(list[str]):
    """A string that is still growing."""


class Extras:
    """Those of one choice, gathered."""

    def __init__(self) -> None:
        self.fields: Json = {}
        self.message: Json = {}

    def keep(self, delta: Extra) -> None:
        if isinstance(delta, Citation):
            gather(self.message, {"annotations": [annotation(delta)]})
        elif isinstance(delta, Logprobs):
            self.fields["logprobs"] = self.fields.get("logprobs") or {}
            gather(self.fields["logprobs"], logprobs_fields(delta))
        elif delta.place == "delta":
            grow(self.message, delta.fields)
        else:
            gather(self.fields, delta.fields)

    def whole_message(self) -> Json:
        message = _joined(self.message)
        if isinstance(message.get("audio"), dict):
            message["audio"] = NO_AUDIO | message["audio"]
        return message


class Leftovers:
    """The extras that an API has no place for. They go in one object, `vendor_fields`."""

    def __init__(self) -> None:
        self._of_answer: Json = {}
        self._of_choice = Extras()

    def add(self, delta: Extra) -> None:
        if isinstance(delta, VendorFields) and delta.place == "chunk":
            self._of_answer |= delta.fields
        else:
            self._of_choice.keep(delta)

    def fields(self, finish: Finish, said: str) -> Json:
        """`said` is the word for the finish that the client is given in its API's own field."""
        word = finish_word(finish) if finish.word != said else {}
        return (
            word | self._of_answer | without_nulls(self._of_choice.fields | self._of_choice.whole_message())
        )


def take_images(extra: VendorFields) -> tuple[list[Inline], VendorFields]:
    """The images that came inline, for an API that has a place for them, and the fields that are left."""
    listed = extra.fields.get("images")
    images = [image for entry in listed if (image := _image(entry))] if isinstance(listed, list) else []
    if extra.place == "chunk" or not isinstance(listed, list) or len(images) != len(listed):
        return [], extra
    return images, VendorFields(extra.place, non_null_except(extra.fields, "images"))


def _image(entry: object) -> Inline | None:
    match entry:
        case {"image_url": {"url": str(url)}}:
            return inline(url)
    return None


def finish_word(finish: Finish) -> Json:
    """The vendor's own word, where it is not OpenAI's, under the name that OpenRouter gave the field."""
    return {"native_finish_reason": finish.word} if finish.word.lower() not in ("", finish.reason) else {}


def logprobs_fields(logprobs: Logprobs) -> Json:
    return without_nulls({"content": logprobs.content, "refusal": logprobs.refusal})


def annotation(citation: Citation) -> Json:
    place = {"start_index": citation.start, "end_index": citation.end}
    return {"type": "url_citation", "url_citation": {"url": citation.url, "title": citation.title, **place}}


def gather(into: Json, fields: Json) -> None:
    """Lists grow, objects merge, and any other value is replaced."""
    for name, value in fields.items():
        if isinstance(value, list) and isinstance(into.setdefault(name, []), list):
            into[name] += value
        elif isinstance(value, dict) and isinstance(into.setdefault(name, {}), dict):
            gather(into[name], value)
        else:
            into[name] = value


def grow(into: Json, fields: Json) -> None:
    """As a client would with these fields in a stream: strings run on."""
    for name, value in fields.items():
        if isinstance(value, str) and name not in ("id", "type", "channel"):
            if not isinstance(into.get(name), Pieces):
                into[name] = Pieces()
            into[name].append(value)
        elif isinstance(value, dict) and isinstance(into.setdefault(name, {}), dict):
            grow(into[name], value)
        elif isinstance(into.get(name), Pieces):
            into[name] = value
        else:
            gather(into, {name: value})


def _joined(fields: Json) -> Json:
    return {
        name: "".join(value)
        if isinstance(value, Pieces)
        else _joined(value)
        if isinstance(value, dict)
        else value
        for name, value in fields.items()
    }
