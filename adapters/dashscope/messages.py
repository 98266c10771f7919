"""A conversation as DashScope's messages, which are OpenAI's but for their content."""

from msgspec.structs import replace

from adapters.base import Endpoint
from adapters.history.media import with_text_results
from adapters.history.pairs import error_in_words
from adapters.history.thoughts import thought_of
from adapters.history.turns import EMPTY, is_blank, split_turns
from adapters.json_values import Json, without_nulls
from adapters.openai_chat.messages import chat_call
from adapters.request import AudioPart, ImagePart, Message, Native, Part, TextPart
from adapters.translation.parts import unsupported_part

PART_FIELDS = ("cache_control", "min_pixels", "max_pixels", "total_pixels", "fps")


def write_messages(history: list[Message], endpoint: Endpoint, is_multimodal: bool) -> list[Json]:
    system, turns = split_turns(list(with_text_results(map(error_in_words, history))), endpoint.vendor)
    written: list[Json] = []
    # It takes one system message, and only as the first.
    if parts := [part for message in system for part in _parts(message, endpoint.vendor)]:
        written.append({"role": "system", "content": _content(parts, is_multimodal)})
    messages = [message for turn in turns for message in turn.results + turn.messages]
    written += [_message(message, endpoint, is_multimodal) for message in messages]
    if messages and messages[-1].role == "assistant" and not messages[-1].calls:
        written[-1]["partial"] = True  # An answer to be continued.
    return written


def _message(message: Message, endpoint: Endpoint, is_multimodal: bool) -> Json:
    parts = _parts(message, endpoint.vendor) or ([] if message.calls else [{"text": EMPTY}])
    fields: Json = {"role": message.role, "content": _content(parts, is_multimodal)}
    if message.role == "tool":
        fields["tool_call_id"] = message.call_id
    elif message.role == "assistant":
        calls = [chat_call(replace(call, extra={})) for call in message.calls]
        fields |= {"reasoning_content": thought_of(message, endpoint.options), "tool_calls": calls or None}
    return without_nulls(fields)


def _content(parts: list[Json], is_multimodal: bool) -> str | list[Json]:
    if is_multimodal:
        return parts
    if any("cache_control" in part for part in parts):
        return [{"type": "text", **part} for part in parts]
    return "\n".join(part["text"] for part in parts)


def _parts(message: Message, vendor: str) -> list[Json]:
    said = [part for part in message.parts if not (isinstance(part, TextPart) and is_blank(part.text))]
    parts = [_part(part, vendor) for part in said]
    if parts and "cache_control" in message.extra:
        parts[-1]["cache_control"] = message.extra["cache_control"]
    return parts


def _part(part: Part, vendor: str) -> Json:
    match part:
        case TextPart():
            fields, extra = {"text": part.text}, part.extra
        case ImagePart():
            fields, extra = {"image": part.url}, part.extra
        case AudioPart():
            fields, extra = {"audio": f"data:audio/{part.format};base64,{part.base64}"}, part.extra
        case Native({"type": "video_url", "video_url": {"url": str(url)}}):
            fields, extra = {"video": url}, part.fields
        case _:
            raise unsupported_part(part, vendor)
    return fields | {name: extra[name] for name in PART_FIELDS if name in extra}
