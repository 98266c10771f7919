"""Both directions of an adapter, through the real stages and with no sockets."""

from dataclasses import dataclass, field
from itertools import pairwise

from adapters.catalog.options import Options
from adapters.deltas import CallArguments, CallOpened, Finish, Reasoning, Text, Usage
from adapters.errors import GatewayError
from adapters.json_values import decode, encode, load
from adapters.registry import create_adapter
from app.apis import chat
from app.pipeline import Pipeline
from app.settings.stream import StreamSettings
from app.stages.base import Context

BASE_URL = "http://127.0.0.1:9"


@dataclass
class Outcome:
    """What a client would have of the first choice. Two outcomes are equal if all their deltas are."""

    deltas: list
    repairs: dict
    error: GatewayError | None = field(compare=False)
    code: str | None

    def of(self, kind):
        return [delta for delta in self.deltas if isinstance(delta, kind) and not getattr(delta, "choice", 0)]

    @property
    def text(self):
        return "".join(delta.text for delta in self.of(Text))

    @property
    def reasoning(self):
        return "".join(delta.text for delta in self.of(Reasoning))

    @property
    def calls(self):
        """As (name, arguments)."""
        return [
            (
                call.name,
                "".join(piece.text for piece in self.of(CallArguments) if piece.number == call.number),
            )
            for call in self.of(CallOpened)
        ]

    @property
    def call_ids(self):
        return [call.id for call in self.of(CallOpened)]

    @property
    def finish(self):
        return next((finish.reason for finish in self.of(Finish)), None)

    @property
    def usage(self):
        return next(iter(self.of(Usage)), None)

    @property
    def message(self):
        """As a stock client replays it: role, content and calls."""
        calls = [
            {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
            for call_id, (name, arguments) in zip(self.call_ids, self.calls, strict=True)
        ]
        return {"role": "assistant", "content": self.text or None, "tool_calls": calls or None}


def adapter_for(vendor, base_url=BASE_URL, **options):
    return create_adapter(vendor, base_url, Options(**options))


def pipeline_for(
    adapter, status=200, *, choices=1, api="chat", request=None, text_so_far="", writer=None, **settings
):
    adapter = adapter_for(adapter) if isinstance(adapter, str) else adapter
    settings = StreamSettings(**settings)
    return Pipeline(
        Context(
            adapter=adapter,
            settings=settings,
            api=api,
            choices=choices,
            request=request,
            text_so_far=text_so_far,
            last_stages=writer.stages() if writer else (),
        ),
        status,
    )


def read(adapter, body, cuts=(), *, status=200, is_clean=True, choices=1, api="chat", **settings):
    """`adapter` may be a vendor's name. `cuts` are the offsets at which the network cuts `body`."""
    pipeline = pipeline_for(adapter, status, choices=choices, api=api, **settings)
    error = None
    try:
        for start, end in pairwise([0, *sorted(cuts), len(body)]):
            if start < end:
                pipeline.feed(body[start:end])
        pipeline.close(is_clean)
    except GatewayError as failure:
        error = failure
        pipeline.break_off()
    return Outcome(pipeline.take(), pipeline.repairs.counts, error, error and (error.code or error.label))


@dataclass
class Sent:
    url: str
    headers: dict
    body: dict
    dropped: list
    adjusted: list


def build(adapter, model="some-model", **fields):
    """What goes upstream for a chat request with these fields."""
    adapter = adapter_for(adapter) if isinstance(adapter, str) else adapter
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}], **fields}
    request, _ = chat.ChatApi().accept(load(encode(body)), {}, "id")
    return sent_by(adapter, request)


def sent_by(adapter, request):
    sent = adapter.for_request(request, request.model).chat_request(request, request.model)
    return Sent(sent.url, sent.headers, decode(sent.body), list(sent.dropped), list(sent.adjusted))
