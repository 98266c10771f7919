"""Stored conversations on /v1/responses: a client sends only its new turn, and the id of the response before.

    request -> Turns: the stored history goes before the input -> the usual handler -> Storage -> store

Each response is stored once, with its own input and the id of the one before it. So a conversation is a
chain, and may branch. Each link is encrypted under its own id, and only the next link holds that id.

`turns` is the way in for a request, `routes` fetches and deletes, and `storage` is what a worker keeps.
"""
