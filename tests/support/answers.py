"""One question on any client API, and what a client would make of the reply."""

import json
from dataclasses import dataclass

from tests.support.samples import HI

APIS = {
    "chat": ("/v1/chat/completions", {"messages": HI}),
    "responses": ("/v1/responses", {"input": HI}),
    "messages": ("/v1/messages", {"messages": HI, "max_tokens": 1000}),
}


@dataclass
class Answer:
    text: str
    error: str | None  # Its message. Without one, the answer ended as a whole one does in its API.
    events: list  # Or the one body.
    request_id: str


def ask(gateway, api, model, stream=True, **fields):
    path, question = APIS[api]
    response = gateway.http.post(path, json={"model": model, "stream": stream, **question, **fields})
    request_id = response.headers["x-request-id"]
    if response.is_error:
        return Answer("", response.json()["error"]["message"], [response.json()], request_id)
    if not stream:
        return Answer(_whole_text(api, response.json()), None, [response.json()], request_id)
    data = [line[6:] for line in response.text.split("\n") if line.startswith("data: ")]
    events = [json.loads(each) for each in data if each != "[DONE]"]
    error = events[-1].get("error") or events[-1].get("response", {}).get("error")
    assert error or data[-1] == "[DONE]" or events[-1]["type"] in ("response.completed", "message_stop")
    return Answer("".join(map(_new_text, events)), error and error["message"], events, request_id)


def _whole_text(api, body):
    if api == "chat":
        return body["choices"][0]["message"]["content"]
    blocks = body["content"] if api == "messages" else [b for item in body["output"] for b in item["content"]]
    return "".join(block["text"] for block in blocks)


def _new_text(event):
    if event.get("type") == "response.output_text.delta":
        return event["delta"]
    if event.get("type") == "content_block_delta":
        return event["delta"].get("text", "")
    return "".join(choice["delta"].get("content") or "" for choice in event.get("choices", ()))
