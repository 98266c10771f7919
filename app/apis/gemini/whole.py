"""The response that those of a stream add up to, for `generateContent`."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby

from adapters.json_values import Json, non_null_except
from app.apis.extras import gather
from app.apis.gemini.candidate import entry

# A stream has these in pieces. Of any other field, its last value counts.
GATHERED = ("groundingMetadata", "citationMetadata", "logprobsResult")


def whole_response(responses: Iterable[Json]) -> Json:
    whole: Json = {}
    parts: dict[int, list[Json]] = defaultdict(list)
    fields: dict[int, Json] = defaultdict(dict)
    for response in responses:
        for candidate in response.pop("candidates", ()):
            index = candidate["index"]
            parts[index] += candidate["content"]["parts"]
            gather(fields[index], {name: candidate[name] for name in GATHERED if name in candidate})
            fields[index] |= non_null_except(candidate, "content", *GATHERED)
        whole |= response
    candidates = [entry(index, list(_joined(parts[index]))) | fields[index] for index in sorted(parts)]
    return {"candidates": candidates} | whole if candidates else whole


def _joined(parts: list[Json]) -> Iterator[Json]:
    """A part with a signature stays as it was signed."""
    said = (part for part in parts if part != {"text": ""})
    for names, run in groupby(said, tuple):
        if names in (("text",), ("text", "thought")):
            first, *rest = run
            yield first | {"text": "".join(part["text"] for part in (first, *rest))}
        else:
            yield from run
