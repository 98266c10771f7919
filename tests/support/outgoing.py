"""What goes upstream for a client's request, by way of the adapter that the relay would choose."""

from dataclasses import dataclass

from adapters.base import Adapter
from adapters.json_values import decode, encode, load
from app.apis.chat import ChatApi
from app.apis.responses import ResponsesApi
from tests.support.offline import BASE_URL, adapter_for
from tests.support.samples import HI

APIS = {"chat": (ChatApi, {"messages": HI}), "responses": (ResponsesApi, {"input": "Hi"})}


@dataclass
class Outgoing:
    adapter: Adapter  # The one that reads the reply.
    path: str
    headers: dict
    body: dict
    dropped: list
    adjusted: list
    prefill: str
    echo: str


def accepted(model, api="chat", **fields):
    route, usual = APIS[api]
    return route().accept(load(encode({"model": model, **usual, **fields})), {}, "id")[0]


def send(upstream, model, api="chat", **fields):
    """`upstream` is an adapter or a vendor's name."""
    request = accepted(model, api, **fields)
    adapter = _chosen(upstream, request)
    return _outgoing(adapter, adapter.chat_request(request, model))


def go_on(upstream, model, text, tokens_used=10, api="chat", **fields):
    """The continuation of an answer that broke off after `text`, or None."""
    request = accepted(model, api, **fields)
    adapter = _chosen(upstream, request)
    sent = adapter.continuation(request, model, text, tokens_used)
    assert request == accepted(model, api, **fields), "the client's request was changed"
    return sent and _outgoing(adapter, sent)


def _chosen(upstream, request):
    return (adapter_for(upstream) if isinstance(upstream, str) else upstream).for_request(
        request, request.model
    )


def _outgoing(adapter, sent):
    path, names = sent.url.removeprefix(BASE_URL), (list(sent.dropped), list(sent.adjusted))
    return Outgoing(adapter, path, sent.headers, decode(sent.body), *names, sent.prefill, sent.echo)
