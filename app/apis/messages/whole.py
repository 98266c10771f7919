"""The message that its events add up to, for a client without `stream`."""

from collections import defaultdict
from collections.abc import Iterable

from adapters.json_values import Json, non_null_except
from app.apis.arguments import as_object


class Block:
    def __init__(self, fields: Json) -> None:
        self._fields = dict(fields)
        self._pieces: dict[str, list[str]] = defaultdict(list)

    def add(self, delta: Json) -> None:
        if delta["type"] == "citations_delta":
            self._fields["citations"] = [*(self._fields.get("citations") or ()), delta["citation"]]
        elif delta["type"] in ("signature_delta", "compaction_delta"):  # These hold whole values.
            self._fields |= non_null_except(delta, "type")
        else:
            for name, piece in delta.items():
                if name != "type" and isinstance(piece, str):
                    self._pieces[name].append(piece)

    def whole(self) -> Json:
        texts = {name: "".join(pieces) for name, pieces in self._pieces.items()}
        arguments = texts.pop("partial_json", "")
        fields = self._fields | {
            name: f"{self._fields.get(name) or ''}{text}" for name, text in texts.items()
        }
        return fields | {"input": as_object(arguments)} if arguments else fields


def whole_message(events: Iterable[Json]) -> Json:
    message: Json = {}
    blocks: dict[int, Block] = {}
    for event in events:
        match event["type"]:
            case "content_block_delta" if event["index"] in blocks:
                blocks[event["index"]].add(event["delta"])
            case "content_block_start":
                blocks[event["index"]] = Block(event["content_block"])
            case "content_block_stop" if event.get("incomplete") is True:
                del blocks[event["index"]]
            case "message_start":
                message = event["message"]
            case "message_delta":
                beside = non_null_except(event, "type", "delta")
                message |= event["delta"] | beside | {"usage": message["usage"] | event["usage"]}
    return message | {"content": [block.whole() for block in blocks.values()]}
