"""A gateway that stores conversations, and a client of it."""

from tests.server.wire import bearer, upstream_table
from tests.support.gateway import Gateway

RESPONSES = "/v1/responses"
KEEPER = 'api_key = "k"\ndefault_params.store = true'


def storing_gateway(upstream, store="", tables="", **conversations):
    """Its clients' keys are `one` and `two`. The vendor of `keeper` is told to store what it gets."""
    limits = "".join(f"{name} = {value}\n" for name, value in ({"keep": 600} | conversations).items())
    config = f"""
        clients = {{ one = {{ keys = ["one"] }}, two = {{ keys = ["two"] }} }}
        [stream]\nretries = 0
        [conversations]\n{limits}
        {store}
        {tables}
        {upstream_table("chat", upstream.url)}
        {upstream_table("claude", upstream.url, "anthropic")}
        {upstream_table("openai", upstream.url, "openai-responses")}
        {upstream_table("chatkeeper", upstream.url, "openai-compatible", KEEPER)}
        {upstream_table("keeper", upstream.url, "openai", KEEPER)}
    """
    return Gateway(config)


def user(text):
    return {"role": "user", "content": text}


def reference(item):
    return {"type": "item_reference", "id": item["id"]}


def ask(gateway, *items, after=None, client="one", path="", **fields):
    body = {"model": "chat/m", "input": list(items), "previous_response_id": after and after["id"], **fields}
    return gateway.http.post(RESPONSES + path, json=body, headers=bearer(client))


def say(gateway, *items, **fields):
    return ask(gateway, *items, **fields).raise_for_status().json()


def fetch(gateway, response, rest="", client="one", verb="GET"):
    return gateway.http.request(verb, f"{RESPONSES}/{response['id']}{rest}", headers=bearer(client))


def texts(upstream):
    """Of the last request to `chat`."""
    return [message["content"] for message in upstream.requests[-1].json["messages"]]
