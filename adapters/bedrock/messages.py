"""A conversation as Converse's system blocks and messages."""

from msgspec.structs import replace

from adapters.bedrock.families import Family
from adapters.bedrock.media import Media
from adapters.errors import unsupported
from adapters.history.calls import arguments_object, arguments_text
from adapters.history.conversation import CONTINUE
from adapters.history.media import without_media
from adapters.history.pairs import error_in_words
from adapters.history.turns import EMPTY, Turn, is_blank
from adapters.json_values import Json
from adapters.request import FilePart, ImagePart, Message, Part, TextPart, ToolCall
from adapters.translation.params import Params


def tools_in_words(message: Message) -> Message:
    """Converse refuses calls and results unless it is offered tools, and then nothing forbids a call."""
    if message.role == "tool":
        message = error_in_words(message)
        opening = TextPart(f'<tool_result id="{message.call_id}">')
        return replace(message, role="user", content=[opening, *message.parts, TextPart("</tool_result>")])
    calls: list[Part] = [
        TextPart(f'<tool_call id="{c.id}" name="{c.name}">{arguments_text(c)}</tool_call>', c.extra)
        for c in message.calls
    ]
    return replace(message, content=message.parts + calls, calls=()) if calls else message


class Blocks:
    """Writes the content blocks of one request."""

    def __init__(self, family: Family, params: Params, vendor: str, replays_reasoning: bool) -> None:
        self._family = family
        self._params = params
        self._vendor = vendor
        self._replays_reasoning = replays_reasoning
        self._media = Media(vendor)

    def system(self, messages: list[Message]) -> list[Json]:
        return [block for message in messages for block in self._said(message)]

    def messages(self, turns: list[Turn]) -> list[Json]:
        if not turns or turns[0].by_model:  # The user must speak first.
            turns = [Turn(False, [], []), *turns]
        if turns[-1].by_model and self._family.results_stand_alone:  # These models take no prefill either.
            turns = [*turns, Turn(False, [], [Message("user", CONTINUE)])]
        messages = []
        for turn in turns:
            messages += (
                [_message("assistant", self._by_model(turn))] if turn.by_model else self._by_user(turn)
            )
        self._close(messages[-1])
        for message in messages if self._family.caches == "messages" else ():
            self._drop_points_beside_tools(message)
        return messages

    def _drop_points_beside_tools(self, message: Json) -> None:
        """Nova refuses a cache point in a turn with a call or a result."""
        kinds = {kind for block in message["content"] for kind in block}
        if "cachePoint" in kinds and kinds & {"toolUse", "toolResult"}:
            message["content"] = [block for block in message["content"] if "cachePoint" not in block]
            self._params.name_dropped("cache_control")

    def cache_point(self, extra: Json, in_tools: bool = False) -> list[Json]:
        if not (control := extra.get("cache_control")):
            return []
        caches = self._family.caches
        if caches == "nothing" or (in_tools and caches != "everything"):
            self._params.name_dropped("cache_control")
            return []
        has_ttl = caches == "everything" and isinstance(control, dict) and control.get("ttl")
        return [{"cachePoint": {"type": "default"} | ({"ttl": control["ttl"]} if has_ttl else {})}]

    def _close(self, last: Json) -> None:
        block = next(block for block in reversed(last["content"]) if "cachePoint" not in block)
        if last["role"] == "assistant" and "text" in block:  # It may not be continued from white space.
            block["text"] = block["text"].rstrip()
        automatic = self._params.take_as({"cache_control": "cache_control"})
        if block is last["content"][-1]:
            last["content"] += self.cache_point(automatic)

    def _by_model(self, turn: Turn) -> list[Json]:
        """A turn must open with its thinking, and a client's history does not say where the text stood."""
        opening: list[Json] | None = None
        blocks: list[Json] = []
        for message in turn.messages:
            blocks += self._said(replace(message, extra={}) if message.calls else message)
            for call in message.calls:
                reasoning = _reasoning(call) if self._replays_reasoning else []
                if opening is None:
                    opening, reasoning = reasoning, []
                use = {"toolUseId": call.id, "name": call.name, "input": arguments_object(call)}
                extra = message.extra | call.extra if call is message.calls[-1] else call.extra
                blocks += [*reasoning, {"toolUse": use}, *self.cache_point(extra)]
        return (opening or []) + blocks

    def _by_user(self, turn: Turn) -> list[Json]:
        results, said = [], []
        for result in turn.results:
            result, media = without_media(result, self._kinds_within(result))
            results += self._result(result)
            said += self._said(Message("user", media))
        said += [block for message in turn.messages for block in self._said(message)]
        has_document = any("document" in block for block in said)
        if has_document and not any("text" in block for block in said):
            said.append({"text": EMPTY})  # A document may not come without text.
        if results and said and (self._family.results_stand_alone or has_document):
            return [_message("user", results), _message("assistant", []), _message("user", said)]
        return [_message("user", results + said)]

    def _kinds_within(self, result: Message) -> tuple[type, ...]:
        """The media that the model takes inside a result. Any model takes them after it."""
        if self._family.maker == "anthropic":
            return () if result.extra.get("is_error") else (ImagePart, FilePart)
        return (ImagePart,) if self._family.maker == "amazon" else ()

    def _result(self, message: Message) -> list[Json]:
        has_status = self._family.maker in ("anthropic", "amazon")
        status = {"status": "error"} if has_status and message.extra.get("is_error") else {}
        blocks = self._said(message if has_status else error_in_words(message))
        content = [block for block in blocks if "cachePoint" not in block] or [{"text": EMPTY}]
        # A cache point stands after the result, not inside it.
        points = [block for block in blocks if "cachePoint" in block] or self.cache_point(message.extra)
        return [{"toolResult": {"toolUseId": message.call_id, "content": content, **status}}, *points[-1:]]

    def _said(self, message: Message) -> list[Json]:
        blocks: list[Json] = []
        for part in message.parts:
            if isinstance(part, TextPart):
                if is_blank(part.text):
                    continue
                blocks.append({"text": part.text})
            elif message.role in ("user", "tool"):
                blocks.append(self._media.block(part))
            else:
                raise unsupported("messages", self._vendor, f"anything but text in the `{message.role}` role")
            blocks += self.cache_point(getattr(part, "extra", {}))
        is_open = blocks and "cachePoint" not in blocks[-1]
        return blocks + self.cache_point(message.extra) if is_open else blocks


def _message(role: str, blocks: list[Json]) -> Json:
    return {"role": role, "content": blocks or [{"text": EMPTY}]}


def _reasoning(call: ToolCall) -> list[Json]:
    """The state comes from the client, which must not get other blocks past the checks on media."""
    return [block for block in call.state if block.keys() == {"reasoningContent"}]
