"""A response as it is stored. Later releases must still read what this writes."""

import sys

from msgspec import Raw, Struct, json

from adapters.json_text import count_values
from adapters.json_values import Json, decode, encode
from app.encryption import Cipher
from app.store.conversations.model import Entry


class Turn(Struct):
    """Each item is encoded and decoded by itself, so that the event loop can cut in between them."""

    previous_id: str | None
    input: list[Raw]
    output: list[Raw]
    values: int = 0  # How many JSON values the input has. Decoded, a small one takes far more than its bytes.


class Link(Struct):
    """A turn that has been read back."""

    id: str
    previous_id: str | None
    input: list[Json]
    output: list[Json]
    values: int


class Keys:
    """The client's identity is part of every key and address, so another client's id leads nowhere."""

    def __init__(self, client: str) -> None:
        self._client = client

    def of_response(self, response_id: str) -> Cipher:
        return Cipher("response", self._client, response_id)

    def of_item(self, item_id: str) -> Cipher:
        return Cipher("item", self._client, item_id)

    def entry(self, response: Json, given: list[Raw], share: str) -> Entry:
        """`given` is the input of the response's own request, and `share` whose room it takes."""
        cipher, previous_id = self.of_response(response["id"]), response["previous_response_id"]
        output, items = encoded(response["output"]), {}
        for item, text in zip(response["output"], output, strict=True):
            its_cipher = self.of_item(item["id"])
            items[its_cipher.address] = its_cipher.encrypt(bytes(text))
        values = count_values(encode(given), sys.maxsize)
        return Entry(
            cipher.address,
            self.of_response(previous_id).address if previous_id else "",
            share,
            turn=cipher.encrypt(encode(Turn(previous_id, given, output, values)), b"turn"),
            details=cipher.encrypt(encode(response | {"output": []}), b"details"),
            items=items,
        )

    def links(self, response_id: str | None, turns: list[bytes]) -> list[Link]:
        """From this response back, up to the first turn that does not decrypt."""
        links = []
        for encrypted in turns:
            if not (response_id and (plain := self.of_response(response_id).decrypt(encrypted, b"turn"))):
                break
            turn = json.decode(plain, type=Turn)
            given, output = _decoded(turn.input), _decoded(turn.output)
            links.append(Link(response_id, turn.previous_id, given, output, turn.values))
            response_id = turn.previous_id
        return links

    def response(self, response_id: str, turn: bytes, details: bytes) -> bytes | None:
        cipher = self.of_response(response_id)
        plain_turn, fields = cipher.decrypt(turn, b"turn"), cipher.decrypt(details, b"details")
        if not (plain_turn and fields):
            return None
        return encode(decode(fields) | {"output": json.decode(plain_turn, type=Turn).output})


def encoded(items: list[Json]) -> list[Raw]:
    return [Raw(encode(item)) for item in items]


def _decoded(items: list[Raw]) -> list[Json]:
    return [decode(item) for item in items]
