"""What a reply holds beside prose and calls, in its two forms: translated, and native."""

from collections.abc import Iterable, Iterator

from adapters.deltas import BlockEnd, BlockStart, Citation, NativeEvent, RawDelta, VendorFields, image
from adapters.json_values import Json, non_null_except, without_nulls
from adapters.openai_chat.shapes import chunk_extras
from adapters.openai_responses.items import Item

OUR_ITEMS = ("message", "reasoning", "function_call")  # Any other is the work of a hosted tool.
OFFSETS = ("start_index", "end_index", "index")
# The rest of a response repeats its request, which a client of another API has no use for.
OF_THE_ANSWER = (
    "service_tier",
    "tool_usage",
    "content_filters",
    "input_transformations",
    "prompt_cache_diagnostics",
)


class TranslatedForm:
    def item_start(self, item: Item, fields: Json) -> Iterable[RawDelta]:
        return ()

    def item_event(self, item: Item, event: Json) -> Iterable[RawDelta]:
        return ()

    def item_end(self, item: Item, fields: Json) -> Iterable[RawDelta]:
        if item.kind == "image_generation_call" and fields.get("result"):
            form = fields.get("output_format") or "png"
            yield image(f"data:image/{'svg+xml' if form == 'svg' else form};base64,{fields['result']}")
            fields = non_null_except(fields, "result")
        if item.kind not in OUR_ITEMS:
            yield VendorFields("delta", {"vendor_blocks": [fields]})

    def annotations(self, item: Item, parts: list[Json]) -> Iterator[RawDelta]:
        part_start = 0
        for part in parts:
            for annotation in part.get("annotations") or ():
                in_item = _shifted(annotation, part_start)
                if annotation.get("type") == "url_citation":
                    yield _citation(_shifted(in_item, item.text_start))
                else:
                    yield self._other_annotation(item, in_item)
            part_start += len(part.get("text") or "")

    def response_fields(self, fields: Json, status: str) -> Iterable[RawDelta]:
        kept = {name: fields.get(name) for name in OF_THE_ANSWER}
        if own := chunk_extras(without_nulls(kept | {"vendor_moderation": fields.get("moderation")})):
            yield VendorFields("chunk", own)

    def _other_annotation(self, item: Item, annotation: Json) -> RawDelta:
        return VendorFields("delta", {"citations": [_shifted(annotation, item.text_start)]})


class NativeForm(TranslatedForm):
    def item_start(self, item: Item, fields: Json) -> Iterable[RawDelta]:
        if item.kind != "reasoning":  # A reasoning item's fields are not final until it ends.
            yield BlockStart(item.number, _beside_content(item, fields), is_text=item.kind == "message")

    def item_event(self, item: Item, event: Json) -> Iterable[RawDelta]:
        yield NativeEvent(event, item.number)

    def item_end(self, item: Item, fields: Json) -> Iterable[RawDelta]:
        yield BlockEnd(item.number, _beside_content(item, fields))

    def response_fields(self, fields: Json, status: str) -> Iterable[RawDelta]:
        yield NativeEvent({"type": f"response.{status}", "response": fields})

    def _other_annotation(self, item: Item, annotation: Json) -> RawDelta:
        event = {"type": "response.output_text.annotation.added", "annotation": annotation}
        return NativeEvent(event, item.number)


def _beside_content(item: Item, fields: Json) -> Json:
    """A message or call without what comes as prose and call pieces: its id, its `phase` and such."""
    if item.kind not in ("message", "function_call"):
        return fields
    return non_null_except(fields, "content", "arguments", "name", "call_id", "status", "role")


def _citation(fields: Json) -> Citation:
    start, end = fields.get("start_index") or 0, fields.get("end_index") or 0
    return Citation(str(fields["url"]), str(fields.get("title") or ""), start, end)


def _shifted(annotation: Json, by: int) -> Json:
    return annotation | {name: annotation[name] + by for name in OFFSETS if annotation.get(name) is not None}
