"""A request's tag and user, and the bound on how many labels a client may bring into the store."""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache

from adapters.json_values import Json
from app.accounting import periods
from app.observability.record import Record
from app.store.counts.model import Labels

TAG_HEADER = "x-ssegate-tag"
MAX_LENGTH, MAX_MODEL_LENGTH = 128, 200
# For each client and day, in each worker. Some servers answer under any model's name.
MOST = {"user": 10_000, "tag": 1_000, "model": 500}
MOST_COMBINATIONS = 50_000
OTHER = "(other)"


def tag_of(headers: Mapping[str, str]) -> str | None:
    return _from_header(headers.get(TAG_HEADER))


def user_of(user_from: str, headers: Mapping[str, str], body: Json) -> str | None:
    if user_from != "body":
        return _from_header(headers.get(user_from.removeprefix("header:")))
    metadata = body.get("metadata")
    in_metadata = metadata.get("user_id") if isinstance(metadata, dict) else None
    for user in (body.get("user"), body.get("safety_identifier"), in_metadata):
        if user and isinstance(user, str):
            return _storable(user, MAX_LENGTH)
    return None


def _from_header(value: str | None) -> str | None:
    """Headers are read as Latin-1, which browsers send. Most other clients send UTF-8."""
    if not value:
        return None
    try:
        return value.encode("latin-1").decode()[:MAX_LENGTH]
    except UnicodeError:
        return value[:MAX_LENGTH]


def _storable(text: str, length: int) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text[:length] if text.isascii() else text[:length].encode(errors="replace").decode()


class Labeller:
    """Past a bound, new labels are `(other)`, so the sums stay whole."""

    def __init__(self) -> None:
        self._day = ""
        self._recent = lru_cache(maxsize=4096)(self._labels)
        self._seen: dict[tuple[str, str], set[int]] = defaultdict(set)  # Hashes, by client and kind.

    def labels(self, record: Record, model: str) -> Labels:
        day, model = periods.current("day"), model[:MAX_MODEL_LENGTH]
        return self._recent(
            day, record.client or "", record.key or "", record.user or "", record.tag or "", model
        )

    def _labels(self, day: str, client: str, key: str, user: str, tag: str, model: str) -> Labels:
        if day != self._day:
            self._day = day
            self._seen.clear()
        user, tag = self._bounded(client, "user", user), self._bounded(client, "tag", tag)
        labels = Labels(
            day, client, key, user, tag, self._bounded(client, "model", _storable(model, MAX_MODEL_LENGTH))
        )
        if _has_room(self._seen[client, "all"], hash(labels), MOST_COMBINATIONS):
            return labels
        return labels._replace(user=labels.user and OTHER, tag=labels.tag and OTHER)

    def _bounded(self, client: str, kind: str, label: str) -> str:
        return label if not label or _has_room(self._seen[client, kind], hash(label), MOST[kind]) else OTHER


def _has_room(seen: set[int], digest: int, most: int) -> bool:
    if len(seen) < most:
        seen.add(digest)
    return digest in seen
