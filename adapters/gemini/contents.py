"""Turns and their parts as Gemini's `contents`."""

import mimetypes
import re
from dataclasses import dataclass

from adapters.errors import unsupported
from adapters.history.calls import arguments_object
from adapters.history.turns import EMPTY, Turn, is_blank
from adapters.json_values import Json, encode, without_nulls
from adapters.request import AudioPart, FilePart, ImagePart, Message, Native, Part, TextPart, ToolCall, inline
from adapters.translation.parts import unsupported_part

SIGNATURE = "thoughtSignature"
# Google's documented stand-in, for a call whose signature is lost or that another vendor made.
WAIVER = "skip_thought_signature_validator"
STORAGE_ADDRESS = re.compile(rb'":"(\s|\\[nrt])*gs://', re.IGNORECASE)


@dataclass(frozen=True)
class Contents:
    vendor: str
    is_vertex: bool
    nests_media: bool  # Whether the model takes a tool's images inside its result.

    def system(self, messages: list[Message]) -> Json | None:
        parts = [part for message in messages for part in self._parts(message)]
        if any("text" not in part for part in parts):
            raise unsupported("messages", self.vendor, "anything but text in a system message")
        return {"parts": parts} if parts else None

    def of(self, turns: list[Turn]) -> list[Json]:
        if not turns or turns[0].by_model:  # A call may only follow a user's turn.
            turns = [Turn(False, [], []), *turns]
        contents = []
        for turn in turns:
            contents += [self._by_model(turn)] if turn.by_model else self._by_user(turn)
        return contents

    def _by_model(self, turn: Turn) -> Json:
        parts = []
        for message in turn.messages:
            parts += self._parts(message)
            for call in message.calls:
                parts += self._call(call)
        # Of parallel calls, only the first is signed.
        next((part for part in parts if "functionCall" in part), {}).setdefault(SIGNATURE, WAIVER)
        return {"role": "model", "parts": parts}

    def _call(self, call: ToolCall) -> list[Json]:
        """Its state is the work of Google's own tools that came before it, then its signature."""
        fields = {**self._id(call.id), "name": call.name, "args": arguments_object(call)}
        # A client can forge state, which is packed, and so not seen by the check on storage addresses.
        state = [part for part in call.state if not STORAGE_ADDRESS.search(encode(part))]
        *before, last = state or [{}]
        if last.keys() <= {SIGNATURE}:
            return [*before, {"functionCall": fields, **last}]
        return [*state, {"functionCall": fields}]

    def _by_user(self, turn: Turn) -> list[Json]:
        """N calls need a content of N results and nothing else, so all the rest follows in another."""
        results, rest = [], []
        for message in turn.results:
            result, media = self._result(message)
            results.append(result)
            rest += media
        rest += [part for message in turn.messages for part in self._parts(message)]
        groups = [parts for parts in (results, rest) if parts] or [[{"text": EMPTY}]]
        return [{"role": "user", "parts": parts} for parts in groups]

    def _result(self, message: Message) -> tuple[Json, list[Json]]:
        """The result's part, and the media that it cannot hold."""
        # As text, never parsed: in an object, Gemini would take `$ref` and `error` for its own.
        fields = {
            **self._id(message.call_id),
            "name": message.call_name,
            "response": {"error" if message.extra.get("is_error") else "output": message.text},
        }
        media = [part for part in self._parts(message) if "text" not in part]
        if media and self.nests_media and all(map(_may_be_nested, media)):
            return {"functionResponse": fields | {"parts": media}}, []
        return {"functionResponse": fields}, media

    def _id(self, call_id: str) -> Json:
        return {} if self.is_vertex else {"id": call_id}

    def _parts(self, message: Message) -> list[Json]:
        if isinstance(message.content, str):
            return [] if is_blank(message.content) else [{"text": message.content}]
        return [fields for part in message.content if (fields := self._part(part))]

    def _part(self, part: Part) -> Json | None:
        match part:
            case TextPart():
                return None if is_blank(part.text) else {"text": part.text}
            case ImagePart():
                return _media(part.url, None, "image/jpeg")
            case AudioPart():
                return {"inlineData": {"mimeType": f"audio/{part.format.lower()}", "data": part.base64}}
            case FilePart():
                url = part.url or part.file_id or ""
                if not part.url and "://" not in url:
                    advice = "Send it as `file_data`, or give the file's URI."
                    raise unsupported("messages", self.vendor, "a `file` by `file_id`", advice)
                # The Gemini API finds the type of an upload or a YouTube video itself; Vertex must be told.
                return _media(url, part.filename, "application/pdf" if self.is_vertex else None)
            case Native({"type": "video_url", "video_url": {"url": str(url)}}):
                return _media(url, None, "video/mp4")
            case _:
                raise unsupported_part(part, self.vendor)


def _media(url: str, filename: str | None, usual_type: str | None) -> Json:
    if data := inline(url):
        return {"inlineData": {"mimeType": data.mime_type, "data": data.base64}}
    name = (filename or url.partition("?")[0]).rpartition("/")[2]
    mime_type = mimetypes.guess_type(f"/{name}", strict=False)[0] or usual_type
    return {"fileData": without_nulls({"mimeType": mime_type, "fileUri": url})}


def _may_be_nested(part: Json) -> bool:
    mime_type = part.get("inlineData", {}).get("mimeType")
    return mime_type in ("image/png", "image/jpeg", "image/webp", "application/pdf", "text/plain")
