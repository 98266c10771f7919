"""Messages and their parts in Chat Completions form."""

from adapters.base import Endpoint
from adapters.catalog.options import Options
from adapters.errors import unsupported
from adapters.history.calls import arguments_text
from adapters.history.pairs import as_one_text
from adapters.history.thoughts import thought_of
from adapters.json_values import Json, without_nulls
from adapters.request import AudioPart, FilePart, ImagePart, Message, Part, TextPart, ToolCall
from adapters.translation.parts import file_name

LOST_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}


def chat_message(message: Message, endpoint: Endpoint, takes_foreign_parts: bool) -> Json:
    role, content = message.role, message.content
    is_plain = type(content) is str and not (message.calls or message.extra) and message.reasoning is None
    if is_plain and role in ("user", "assistant") and endpoint.options.replay_reasoning != "always":
        return {"role": role, "content": content}  # As most of a long history is.
    if role == "developer" and not endpoint.options.developer_role:
        role = "system"
    fields: Json = {"role": role, "content": content}
    if message.extra:
        fields |= message.extra
    if not isinstance(content, str):
        fields["content"] = [_part(part, endpoint.vendor, takes_foreign_parts) for part in content] or ""
        if not takes_foreign_parts and role != "user":  # Many vendors take a list only from the user.
            fields["content"] = text if isinstance(text := as_one_text(content), str) else fields["content"]
    if role == "tool":
        fields["tool_call_id"] = message.call_id
    elif role == "assistant":
        if _may_have_reasoning(message) or endpoint.options.replay_reasoning == "always":
            _add_reasoning(fields, message, endpoint.options)
        if message.calls:
            fields["content"] = fields["content"] or None
            fields["tool_calls"] = list(map(chat_call, message.calls))
            if endpoint.options.signed_calls:  # Of parallel calls, only the first is signed.
                fields["tool_calls"][0].setdefault("extra_content", LOST_SIGNATURE)
    return fields


def _may_have_reasoning(message: Message) -> bool:
    for call in message.calls:
        if call.state:
            return True
    return message.reasoning is not None or "reasoning_details" in message.extra


def _add_reasoning(fields: Json, message: Message, options: Options) -> None:
    thought = thought_of(message, options)
    if options.reasoning_field == "think_tags":
        if thought:
            tagged, content = f"<think>\n{thought}\n</think>\n\n", fields["content"]
            fields["content"] = (
                tagged if isinstance(content, str) else [{"type": "text", "text": tagged}]
            ) + content
    elif thought is not None or options.replay_reasoning == "always":
        fields[options.reasoning_field] = thought or ""
    # A client's own `reasoning_details` may be cut or another vendor's, so with calls only the ids' are sent.
    if message.calls or options.replay_reasoning == "never":
        fields.pop("reasoning_details", None)
    if details := [block["detail"] for call in message.calls for block in call.state if "detail" in block]:
        fields["reasoning_details"] = details


def chat_call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": arguments_text(call)}
    fields = {"id": call.id, "type": "function", "function": function, **call.extra}
    for block in call.state:
        if block.keys() == {"extra_content"}:
            return fields | block
    return fields


def _part(part: Part, vendor: str, takes_foreign_parts: bool) -> Json:
    match part:
        case TextPart():
            return {"type": "text", "text": part.text, **part.extra}
        case ImagePart():
            image = without_nulls({"url": part.url, "detail": part.detail})
            return {"type": "image_url", "image_url": image, **part.extra}
        case AudioPart():
            audio = {"data": part.base64, "format": part.format}
            return {"type": "input_audio", "input_audio": audio, **part.extra}
        case FilePart():
            file = {"file_data": part.url, "file_id": part.file_id, "filename": file_name(part)}
            return {"type": "file", "file": without_nulls(file), **part.extra}
        case _ if takes_foreign_parts:
            return part.fields
        case _:
            raise unsupported("messages", vendor, f"`{part.kind}` parts")
