"""One candidate of an answer: what waits for its next frame, and what waits for its last."""

from collections import deque

from msgspec import Struct

from adapters.deltas import (
    CallOpened,
    Citation,
    Finish,
    Logprobs,
    Prose,
    Reasoning,
    Refusal,
    Text,
    VendorFields,
)
from adapters.gemini.contents import SIGNATURE
from adapters.gemini.foreign import signature_for
from adapters.history.packed_ids import unpack
from adapters.json_values import Json
from adapters.request import Inline
from app.apis.arguments import as_object, whole_object
from app.apis.extras import Leftovers, take_images
from app.apis.gemini.shapes import FINISH_WORDS, grounding, logprobs_result

# The Python SDK's chat forgets a turn in which a frame has no part.
NOTHING: list[Json] = [{"text": ""}]
PCM = "audio/L16;codec=pcm;rate=24000"  # OpenAI's pcm16.


class Wishes(Struct, frozen=True):
    """What a request says of its answer's form."""

    shows_thoughts: bool = False
    has_short_ids: bool = False
    searches: bool = False  # Then the text is kept, since Google counts the places of sources in its bytes.


class Candidate:
    """Its methods append to `ready` the candidate's next frames, each as its entry in `candidates`."""

    def __init__(self, index: int, wishes: Wishes, ready: list[Json]) -> None:
        self._index = index
        self._wishes = wishes
        self._ready = ready
        self._fields: Json = {}  # For the next frame.
        self._part_fields: Json = {}  # For the next part.
        # Calls wait for the end, so that none is run from a failed answer, and parallel ones share a turn.
        self._calls: list[tuple[CallOpened, list[str]]] = []
        self._announced_calls: deque[Json] = deque()  # Google's own parts. A stage may still hold the calls.
        self._googles_calls: list[Json] = []  # These wait only until another part comes, to keep the order.
        self._googles_words: set[str] = set()  # Each `finishReason` that it has sent.
        self._has_refused = False
        self._text: list[str] = []
        self._citations: list[Citation] = []
        self._rest = Leftovers()

    @property
    def takes_plain_text(self) -> bool:
        """Whether a frame of text would hold nothing else."""
        return not (self._fields or self._part_fields or self._googles_calls or self._wishes.searches)

    def add_prose(self, prose: Prose) -> None:
        self._has_refused |= isinstance(prose, Refusal)
        if isinstance(prose, Text) and self._wishes.searches:
            self._text.append(prose.text)
        part = {"text": prose.text, "thought": True} if isinstance(prose, Reasoning) else {"text": prose.text}
        own, self._part_fields = self._part_fields, {}
        self.add_part(part | own)

    def add_part(self, part: Json) -> None:
        calls, self._googles_calls = self._googles_calls, []
        self._ready.append(self._entry([*calls, part]))

    def announce_part(self, fields: Json) -> None:
        """These are the fields of the next call or, without a call in them, of the next prose."""
        if fields.get("functionCall"):
            self._announced_calls.append(fields)
        else:
            self._settle_part_fields()
            self._part_fields = fields

    def add_fields(self, fields: Json) -> None:
        """Some models put a finish on every frame, so that waits until the answer is known to be whole."""
        fields = dict(fields)
        if (word := fields.pop("finishReason", None)) and isinstance(word, str):
            self._googles_words.add(word)
        if any(name in self._fields and self._fields[name] != value for name, value in fields.items()):
            self._ready.append(self._entry([]))
        self._fields |= fields

    def open_call(self, call: CallOpened) -> None:
        if self._announced_calls:
            self._settle_part_fields()
            part = self._announced_calls.popleft()
            self._googles_calls.append(part | {"functionCall": part["functionCall"] | {"id": call.id}})
        else:
            self._calls.append((call, []))

    def add_arguments(self, number: int, text: str) -> None:
        if number < len(self._calls):  # Google's own calls have theirs already.
            self._calls[number][1].append(text)

    def add_extra(self, extra: Citation | Logprobs | VendorFields) -> None:
        if isinstance(extra, Citation):
            self._citations.append(extra)
        elif isinstance(extra, Logprobs):
            if self._fields:
                self._ready.append(self._entry([]))
            self._fields["logprobsResult"] = logprobs_result([*(extra.content or ()), *(extra.refusal or ())])
        else:
            media, rest = _take_media(extra)
            self._rest.add(rest)
            for data in media:
                self.add_part({"inlineData": {"mimeType": data.mime_type, "data": data.base64}})

    def is_googles(self, finish: Finish) -> bool:
        return finish.word in self._googles_words

    def last_entry(self, finish: Finish) -> Json:
        self._settle_part_fields()
        calls = self._googles_calls + self._whole_calls(were_finished=finish.reason == "tool_calls")
        if self.is_googles(finish):
            return self._entry(calls) | {"finishReason": finish.word}
        word = FINISH_WORDS.get(finish.reason or "", "SAFETY" if self._has_refused else "STOP")
        if self._citations:
            self._fields["groundingMetadata"] = grounding(self._citations, "".join(self._text))
        if rest := self._rest.fields(finish, word):
            self._fields["vendor_fields"] = rest
        return self._entry(calls) | {"finishReason": word}

    def _whole_calls(self, were_finished: bool) -> list[Json]:
        parts = []
        for call, pieces in self._calls:
            arguments = as_object("".join(pieces)) if were_finished else whole_object("".join(pieces))
            if arguments is not None:
                plain_id = unpack(call.id)[0]
                call_id = plain_id if self._wishes.has_short_ids else call.id
                part: Json = {"functionCall": {"id": call_id, "name": call.name, "args": arguments}}
                parts.append(part if plain_id == call.id else part | {SIGNATURE: signature_for(call.id)})
        return parts

    def _settle_part_fields(self) -> None:
        """Sends the fields of a part whose text never came, as when a stage has taken it out."""
        if self._part_fields:
            self.add_prose(Text(""))

    def _entry(self, parts: list[Json]) -> Json:
        fields, self._fields = self._fields, {}
        return entry(self._index, parts) | fields


def entry(index: int, parts: list[Json]) -> Json:
    return {"content": {"role": "model", "parts": parts or NOTHING}, "index": index}


def _take_media(extra: VendorFields) -> tuple[list[Inline], VendorFields]:
    media, rest = take_images(extra)
    match rest.fields:
        case {"audio": {"data": str(data), **of_audio}} if rest.place == "delta":
            media += [Inline(PCM, data)] if data else []
            fields = {name: value for name, value in (rest.fields | {"audio": of_audio}).items() if value}
            rest = VendorFields("delta", fields)
    return media, rest
