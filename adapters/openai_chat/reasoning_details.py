"""OpenRouter's `reasoning_details`: reasoning in pieces, which must go back joined and with its signature."""

from collections.abc import Iterator

from adapters.deltas import RawDelta, State, StateMayFollow, VendorFields
from adapters.json_values import Json, without_nulls

TEXT_FIELDS = ("text", "summary")


class ReasoningDetails:
    def __init__(self) -> None:
        self._pieces: list[Json] = []  # Of the detail that is still open.
        self._awaits_seal = True

    def add(self, pieces: list[Json], choice: int) -> Iterator[RawDelta]:
        for piece in pieces:
            if self._pieces and _identity(piece) != _identity(self._pieces[0]):
                yield from self.close(choice)
            self._pieces.append(without_nulls(piece))
            is_sealed = bool(piece.get("signature") or piece.get("data"))
            # Only a provider's own format is ever signed.
            self._awaits_seal = not is_sealed and piece.get("format") not in (None, "unknown")
            if is_sealed:
                yield from self.close(choice)

    def before_call(self, choice: int) -> Iterator[RawDelta]:
        if self._awaits_seal:
            yield StateMayFollow(choice)
        else:
            yield from self.close(choice)

    def close(self, choice: int) -> Iterator[RawDelta]:
        pieces, self._pieces = self._pieces, []
        if not pieces:
            return
        detail = {name: value for piece in pieces for name, value in piece.items()}
        for name in TEXT_FIELDS:
            if name in detail:
                detail[name] = "".join(piece.get(name, "") for piece in pieces)
        yield State({"detail": detail}, choice)
        yield VendorFields("delta", {"reasoning_details": [detail]}, choice)


def _identity(piece: Json) -> tuple[object, object]:
    return piece.get("type"), piece.get("index")
