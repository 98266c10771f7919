"""What is billed for a response: its tokens, and the tools that the vendor ran."""

from adapters.billing import Bill, Item, bill_for_tokens, fields_of, name_of, objects_in, quantity, shows_work
from adapters.deltas import Usage
from adapters.json_values import Json, non_null_except
from adapters.openai_chat.billing import chat_bill
from adapters.openai_chat.shapes import read_usage

USAGE_NAMES = {
    "input_tokens": "prompt_tokens",
    "input_tokens_details": "prompt_tokens_details",
    "output_tokens": "completion_tokens",
    "output_tokens_details": "completion_tokens_details",
}


def usage_in(fields: Json) -> Usage | None:
    return next(read_usage({USAGE_NAMES.get(name, name): value for name, value in fields.items()}), None)


class Meter:
    """Gathers what a reply shows of its cost."""

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self._tier: object = None
        self._tool_usage: Json = {}
        self._image_model: str | None = None
        self._searches = self._file_searches = 0
        self._made_image = self._used_container = False

    def note_response(self, response: Json) -> None:
        """Only the last event that has the response is sure to name the tier that was given."""
        self._tier = response.get("service_tier")
        self._tool_usage = fields_of(response.get("tool_usage"))
        if usage := response.get("usage"):
            self.usage = usage_in(usage)
        for tool in objects_in(response.get("tools")):
            if tool.get("type") == "image_generation":
                self._image_model = name_of(tool.get("model"))

    def note_tool(self, item: Json) -> None:
        match item:
            case {"type": "web_search_call"}:  # Opening a page, or finding in one, is free.
                self._searches += fields_of(item.get("action")).get("type") in (None, "search")
            case {"type": "file_search_call"}:
                self._file_searches += 1
            case {"type": "image_generation_call"}:
                self._made_image = True
            case {"type": "code_interpreter_call"} | {
                "type": "shell_call",
                "environment": {"type": "container_reference"},
            }:
                self._used_container = True  # Billed by its size and lifetime, which no reply has.

    def bill(self) -> Bill:
        bill, tools = chat_bill(self.usage, self._tier), self._tool_usage
        searches = fields_of(tools.get("web_search")).get("num_requests", self._searches)
        bill.add("web_search", quantity(searches))
        bill.add("file_search", self._file_searches)
        images = fields_of(tools.get("image_gen"))
        if self._image_model and shows_work(images):
            bill.items.append(_image_item(images, self._image_model))
        elif self._made_image or shows_work(images):
            bill.has_unpriced = True
        if self._used_container or shows_work(non_null_except(tools, "web_search", "image_gen")):
            bill.has_unpriced = True
        return bill


def _image_item(counts: Json, model: str) -> Item:
    output = quantity(counts.get("output_tokens"))
    usage = Usage(
        quantity(counts.get("input_tokens")),
        output,
        prompt_details=fields_of(counts.get("input_tokens_details"))
        | {"cached_tokens": counts.get("cached_tokens")},
        completion_details=fields_of(counts.get("output_tokens_details")) or {"image_tokens": output},
    )
    cached = {"image_tokens": fields_of(counts.get("cached_tokens_details")).get("cached_image_tokens")}
    return Item(bill_for_tokens(usage, cached).items[0].quantities, model)
