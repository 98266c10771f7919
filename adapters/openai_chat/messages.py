"""Messages and their parts in Chat Completions form."""

from adapters.base import Endpoint
from adapters.errors import unsupported
from adapters.history.calls import arguments_text
from adapters.json_values import Json, without_nulls
from adapters.request import AudioPart, FilePart, ImagePart, Message, Part, TextPart, ToolCall


def chat_message(message: Message, endpoint: Endpoint, takes_foreign_parts: bool) -> Json:
    role, content = message.role, message.content
    if role == "developer" and not endpoint.options.developer_role:
        role = "system"
    fields: Json = {"role": role, "content": content, **message.extra}
    if not isinstance(content, str):
        fields["content"] = [_part(part, endpoint.vendor, takes_foreign_parts) for part in content] or ""
    if role == "tool":
        fields["tool_call_id"] = message.call_id
    elif role == "assistant":
        _add_reasoning(fields, message, endpoint)
        if message.calls:
            fields["content"] = fields["content"] or None
            fields["tool_calls"] = [_call(call) for call in message.calls]
    return fields


def _add_reasoning(fields: Json, message: Message, endpoint: Endpoint) -> None:
    echoes = endpoint.options.replay_reasoning != "never"
    if message.reasoning is not None and echoes:
        fields["reasoning_content"] = message.reasoning
    # Beside calls, only what their ids hold is known to be this vendor's, and whole.
    if message.calls or not echoes:
        fields.pop("reasoning_details", None)
    if details := [block["detail"] for call in message.calls for block in call.state if "detail" in block]:
        fields["reasoning_details"] = details


def _call(call: ToolCall) -> Json:
    function = {"name": call.name, "arguments": arguments_text(call)}
    signed = next((block for block in call.state if block.keys() == {"extra_content"}), {})
    return {"id": call.id, "type": "function", "function": function, **call.extra, **signed}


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
            file = {"file_data": part.url, "file_id": part.file_id, "filename": part.filename}
            return {"type": "file", "file": without_nulls(file), **part.extra}
        case _ if takes_foreign_parts:
            return part.fields
        case _:
            raise unsupported("messages", vendor, f"`{part.kind}` parts")
