"""What an API has no place for. It goes in `vendor_fields`, under its names in a `chat.completion`."""

from adapters.deltas import Citation, Finish, Logprobs, VendorFields
from adapters.json_values import Json, non_null_except
from app.apis.chat.completion import Choice
from app.apis.chat.shapes import finish_word


class Leftovers:
    def __init__(self) -> None:
        self._of_answer: Json = {}
        self._choice = Choice()

    def add(self, delta: VendorFields | Citation | Logprobs) -> None:
        if isinstance(delta, VendorFields) and delta.place == "chunk":
            self._of_answer |= delta.fields
        else:
            self._choice.add(delta)

    def fields(self, finish: Finish, said: str) -> Json:
        """`said` is the word for the finish that the client is given in its API's own field."""
        choice = self._choice.whole(0)
        of_message = non_null_except(choice["message"], "role", "content")
        word = finish_word(finish) if finish.word != said else {}
        return word | self._of_answer | non_null_except(choice, "index", "message") | of_message
